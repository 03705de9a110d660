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
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypedDict, cast

from ansible_collections.slipway.k8s.plugins.plugin_utils.ansible_compat import Ended, Engine
from ansible_collections.slipway.k8s.plugins.plugin_utils.operations import SITE
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning import planner
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.model.cluster import Survey
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.schedule.outline import outline
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.history import History
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.journal import Journal
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.recorder import Recorder
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.reporter import Reporter, Settings
from ansible_collections.slipway.k8s.plugins.plugin_utils.run import collector
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.run_state import RunState
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings import inventory
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.roles import roles_by_host

from .surveys import Site

ROOT = Path(__file__).resolve().parents[2]
SIZES = (50, 500, 5000)
CONTROL_PLANE = 3
# The range has room for 8,192 nodes.
VARIABLES = {"pod_cidr": "10.128.0.0/11", "kubernetes_version": "v1.34.3", "kubelet_args": {"max-pods": 100}}
RESULT = {"msg": "done", "changes": ["wrote a file", "restarted a unit"], "reasons": ["new host"]}


class Cost(TypedDict):
    seconds: float  # of CPU time
    peak_mib: float  # of the whole process, from its start to the end of this stage


def measure(hosts: int) -> dict[str, dict[str, Cost]]:
    """`fresh` and `converged` -> `validation`, `loading` (of the surveys), `planning` and `reporting` -> the cost."""
    site = Site.of(CONTROL_PLANE, hosts - CONTROL_PLANE, **VARIABLES)
    return {"fresh": _in_own_process(site), "converged": _in_own_process(site.run())}


def _in_own_process(site: Site) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory(prefix="slipway-scale-") as name:
        state = RunState(Path(name))
        state.put({"groups": site.groups, "variables": site.raw_variables()}, "inventory")
        for host, survey in site.surveys.items():
            state.put(asdict(survey), "survey", host)
        done = subprocess.run(
            [sys.executable, "-c", "import sys, benchkit.scale; benchkit.scale.print_costs(sys.argv[1])", name],
            env={**os.environ, "PYTHONPATH": f"{ROOT}/collections:{ROOT}/tools"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            check=True,
        )
    costs: dict[str, Cost] = json.loads(done.stdout)
    return costs


def print_costs(folder: str) -> None:
    """The controller's part of a `site` run, without Ansible."""
    state = RunState(Path(folder))
    given, costs = state.get("inventory"), dict[str, Cost]()
    problems: list[str] = []
    with collector.paused():
        with _stage(costs, "validation"):
            listed = inventory.read(roles_by_host(given["groups"]), given["variables"], problems)
        with _stage(costs, "loading"):
            answers = {host: Survey.from_record(state.get("survey", host)) for host in listed.hosts}
        with _stage(costs, "planning"):
            plan = planner.plan(SITE, listed, answers, set(listed.hosts), Site().controller, problems)
            outline(plan, complete=True)
    with _stage(costs, "reporting"):
        steps = {"survey": list(listed.hosts)}
        for host, own in plan.host_steps.items():
            for step in own:
                steps.setdefault(step, []).append(host)
        _report(state, steps)
    print(json.dumps(costs))


@contextmanager
def _stage(costs: dict[str, Cost], name: str) -> Iterator[None]:
    began = time.process_time()
    yield
    # Not getrusage, whose peak is inherited from the parent.
    peak = int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0])
    costs[name] = {"seconds": round(time.process_time() - began, 3), "peak_mib": round(peak / 1024, 1)}


def _report(state: RunState, steps: dict[str, list[str]]) -> None:
    """The history callback under simulated events: a task for each step of each host."""
    history, settings = History(time.time()), Settings(str(state.folder))
    reporter = Reporter(history, Journal(state.path("journal")), settings, lambda _text: None, sys.exit)
    # The engine is asked only about failures, and about the play when the phase is not known.
    recorder = Recorder(reporter, cast(Engine, None))
    recorder._phase = "nodes"
    for step, hosts in steps.items():
        state.note("planned", work=[{"host": host, "phase": "nodes", "step": step} for host in hosts])
        task = SimpleNamespace(
            _uuid=step, action="example", get_name=step.title, get_vars=dict, delegate_to=None, timeout=0
        )
        for name in hosts:
            host: Any = SimpleNamespace(name=name)
            recorder.task_started(host, task)
            state.note("began", host=name, step=step)
            state.note("task", host=name, task=step, started=time.time(), limit=300)
            recorder.task_ended(Ended(host, task, RESULT, changed=True, timed_out=False))
    reporter.close()


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or SIZES):
        for condition, stages in measure(size).items():
            shown = (f"{stage} {cost['seconds']:.2f} s ({cost['peak_mib']:.0f} MiB)" for stage, cost in stages.items())
            print(f"{size} hosts, {condition}: {', '.join(shown)}", flush=True)
