"""How validation, planning and reporting grow with the number of hosts: `python -m benchkit.scale [HOSTS...]`."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypedDict, cast

from ansible.plugins.loader import init_plugin_loader
from ansible_collections.slipway.k8s.plugins.plugin_utils.ansible_compat.engine import Engine
from ansible_collections.slipway.k8s.plugins.plugin_utils.ansible_compat.inventories import OtherInventory
from ansible_collections.slipway.k8s.plugins.plugin_utils.ansible_compat.results import Ended
from ansible_collections.slipway.k8s.plugins.plugin_utils.ansible_compat.templating import Templates
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.releases import Release
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.store import Artifact, Store
from ansible_collections.slipway.k8s.plugins.plugin_utils.controller.publishing import publish
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.fetching import fetch_programs
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.gathering import Gathering
from ansible_collections.slipway.k8s.plugins.plugin_utils.operations import SITE
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning import planner
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.plan import Plan
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.schedule.outline import outline
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.history import History
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.journal import Journal
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.recorder import STEP, Recorder
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.reporter import Reporter, Settings
from ansible_collections.slipway.k8s.plugins.plugin_utils.run import collector
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.run_state import RunState
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.variables import PREFIX

from .surveys import Site, in_full

ROOT = Path(__file__).resolve().parents[2]
SIZES = (50, 500, 5000)
STAGES = ("validation", "loading", "planning", "publishing", "reporting")
CONTROL_PLANE = 3
# The range has room for 8,192 nodes.
VARIABLES = {"pod_cidr": "10.128.0.0/11", "kubernetes_version": "v1.34.3", "kubelet_args": {"max-pods": 100}}

# A task, one of its hosts, the steps that this takes, and the result.
Event = tuple[Any, str, list[str], dict[str, Any]]


class Cost(TypedDict):
    seconds: float  # of CPU time
    peak_mib: float  # of the whole process, from its start to the end of this stage


def measure(hosts: int) -> dict[str, dict[str, Cost]]:
    """`fresh` and `converged` -> each of `STAGES` -> its cost."""
    site = Site.of(CONTROL_PLANE, hosts - CONTROL_PLANE, **VARIABLES)
    site.controller = replace(site.controller, now=datetime.now(UTC))
    return {"fresh": _in_own_process(site), "converged": _in_own_process(site.run())}


def write(site: Site, folder: Path) -> None:
    """Its inventory, and what the surveys leave for the plan."""
    state = RunState(folder)
    variables = {PREFIX + name: value for name, value in {**site.variables, "output_dir": str(folder)}.items()}
    groups = {group: {"hosts": dict.fromkeys(names)} for group, names in site.groups.items()}
    state.put({"all": {"vars": variables, "children": groups}}, "hosts.json")
    for host, answer in site.answers().items():
        state.put({"survey": asdict(in_full(cast(Any, answer)))}, "survey", host)


def _in_own_process(site: Site) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory(prefix="slipway-scale-") as name:
        write(site, Path(name))
        done = subprocess.run(
            [sys.executable, "-c", "import sys, benchkit.scale; benchkit.scale.print_costs(sys.argv[1])", name],
            env={**os.environ, "PYTHONPATH": f"{ROOT}/collections:{ROOT}/tools"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            check=True,
        )
    costs: dict[str, Cost] = json.loads(done.stdout)
    return costs


class _FilledStore(Store):
    """It has every release, as after the first run."""

    def _resolve(self, release: Release, version: str, architecture: str) -> dict[str, Artifact]:
        return dict.fromkeys(release.programs, Artifact(__file__, "0" * 64))


def print_costs(folder: str) -> None:
    """All of the plan's task in `controller/planning.py` that grows with the hosts, and then the run's report."""
    collector.relax()
    state, costs = RunState(Path(folder)), dict[str, Cost]()
    task, variables = _first_task(str(state.path("hosts.json")))
    hosts = tuple(map(str, variables["groups"]["all"]))
    with collector.paused():
        with _stage(costs, "validation"):
            gathered = Gathering(variables, task, Templates(task.get_loader(), variables).render, state, SITE)
        with _stage(costs, "loading"):
            answers = gathered.answers(set(hosts))
        with _stage(costs, "planning"):
            output_dir, _why = gathered.output_dir(answers)
            gathered.manifests(answers)
            controller = gathered.controller(answers, output_dir, in_play=hosts)
            plan = planner.plan(SITE, gathered.inventory, answers, set(hosts), controller, gathered.problems)
        with _stage(costs, "publishing"):
            for host, files in fetch_programs(plan, _FilledStore(state.folder)).items():
                state.put(files, "files", host)
            publish(state, plan, SITE, hosts)
            outline(plan, complete=False)
            state.forget(*state.keys("survey/"))
        surveys: list[Event] = [(_task("Survey", "survey"), host, [], {}) for host in hosts]
        events = [*surveys, *_events(plan)]
        # The report is made by another process, which has none of these.
        del gathered, answers, controller, plan
    with _stage(costs, "reporting"):
        _report(state, events)
    print(json.dumps(costs))


def _first_task(inventory: str) -> tuple[Any, dict[str, Any]]:
    init_plugin_loader()
    loaded = OtherInventory([inventory], [], bytes)
    loaded.parse(inventory)
    loaded.settle()
    return loaded.first_task({})


@contextmanager
def _stage(costs: dict[str, Cost], name: str) -> Iterator[None]:
    began = time.process_time()
    yield
    # Not getrusage, whose peak is inherited from the parent.
    peak = int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0])
    costs[name] = {"seconds": round(time.process_time() - began, 3), "peak_mib": round(peak / 1024, 1)}


def _task(title: str, phase: str) -> Any:
    variables = {"_slipway_task": {"phase": phase}}
    names = {"_uuid": title, "action": STEP, "get_name": lambda: title}
    return SimpleNamespace(**names, args={}, get_vars=lambda: variables, delegate_to=None, timeout=0)


def _events(plan: Plan) -> Iterator[Event]:
    for planned in plan.tasks:
        task = _task(planned.title, planned.phase)
        for host, names in planned.work.items():
            steps = plan.cluster_steps if planned.of_cluster else plan.host_steps[host]
            reasons = [reason for name in names for reason in steps[name].reasons]
            yield task, host, names, {"reasons": reasons, "changes": [*reasons, f"start what is new on {host}"]}


def _report(state: RunState, events: list[Event]) -> None:
    """The history callback under simulated events, and the notes that workers leave for it."""
    history, settings = History(time.time()), Settings(str(state.folder))
    reporter = Reporter(history, Journal(state.path("journal")), settings, lambda _text: None, sys.exit)
    # The engine is asked only about failures, and about the play when the phase is not known.
    recorder = Recorder(reporter, cast(Engine, None))
    recorder._phase = "site"
    for task, name, steps, result in events:
        host: Any = SimpleNamespace(name=name)
        recorder.task_started(host, task)
        for step in steps:
            state.note("began", host=name, step=step)
        state.note("task", host=name, task=task._uuid, started=time.time(), limit=300, awaiting="the host's answer")
        recorder.task_ended(Ended(host, task, result, changed=bool(steps), timed_out=False))
    reporter.close()


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or SIZES):
        for condition, stages in measure(size).items():
            shown = (f"{stage} {cost['seconds']:.2f} s ({cost['peak_mib']:.0f} MiB)" for stage, cost in stages.items())
            print(f"{size} hosts, {condition}: {', '.join(shown)}", flush=True)
