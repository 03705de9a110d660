"""What the planner's tests share."""

import functools
from dataclasses import replace

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.plan import Refusal
from benchkit.surveys import Site

SERVERS = ["cp1", "cp2", "cp3"]
EVERYONE = [*SERVERS, "w1", "w2"]


@functools.cache
def _deployed(control_plane, workers, **variables):
    site = Site.of(control_plane, workers, **variables).run()
    # The hosts hold the versions from here on.
    site.variables = {name: value for name, value in variables.items() if not name.endswith("_version")}
    return site


def deployed(control_plane=3, workers=2, **variables):
    return _deployed(control_plane, workers, **variables).copy()


def refusals(site, operation="site", **options):
    with pytest.raises(Refusal) as caught:
        site.plan(operation, **options)
    return caught.value.problems


def refusal(site, operation="site", **options):
    """The only one."""
    (problem,) = refusals(site, operation, **options)
    return problem


def on_controller(site, **fields):
    site.controller = replace(site.controller, **fields)
    return site


def arguments(plan, host, step):
    return plan.host_steps[host][step].arguments


def having(plan, step):
    return [host for host, steps in plan.host_steps.items() if step in steps]


def tasks_of(plan, step, phase=None):
    """The hosts of each task that takes the step, in order."""
    found = ([host for host, names in t.work.items() if step in names] for t in plan.tasks if phase in (None, t.phase))
    return [hosts for hosts in found if hosts]


def taking(plan, step, phase=None):
    return [host for hosts in tasks_of(plan, step, phase) for host in hosts]


def started(plan, step):
    """The members that start together."""
    starts = (t for t in plan.tasks if t.steps[0].name == step and t.steps[0].given.get("only_if_down"))
    return [host for task in starts for host in task.work]


def rolled(plan, step):
    """The members that then change, each in a task of its own."""
    groups = tasks_of(plan, step)[bool(started(plan, step)) :]
    assert all(len(hosts) == 1 for hosts in groups)
    return [host for (host,) in groups]


def order(plan):
    return [step for task in plan.tasks for step in dict.fromkeys(n for names in task.work.values() for n in names)]


def changing(plan, phase):
    """The nodes whose kubelet, runtime or network changes in this phase, in order."""
    steps = {"preparation", "runtime", "worker", "network"}
    return [host for t in plan.tasks for host, names in t.work.items() if t.phase == phase and steps & set(names)]


def after_turns(plan):
    return [host for host in changing(plan, "turns") if host not in plan.turns]


def restarts(plan):
    found = {host: {name for step in own.values() for name in step.restarts} for host, own in plan.host_steps.items()}
    return {host: names for host, names in found.items() if names}


def versions(site, component):
    return {name: version for name, survey in site.surveys.items() if (version := survey.version_of(component))}
