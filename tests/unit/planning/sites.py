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
    steps = plan.host_steps[host]
    return (steps.get(f"rest_{step}") or steps[step]).arguments


def having(plan, step):
    """Before the canary's proof, or after it."""
    return [host for host, steps in plan.host_steps.items() if step in steps or f"rest_{step}" in steps]


def restarts(plan):
    found = {host: {name for step in own.values() for name in step.restarts} for host, own in plan.host_steps.items()}
    return {host: names for host, names in found.items() if names}


def versions(site, component):
    return {name: version for name, survey in site.surveys.items() if (version := survey.version_of(component))}
