"""Print the CPU time that the callback needs for a large run, with Ansible's events simulated."""

import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from ansible_collections.slipway.k8s.plugins.plugin_utils.ansible_compat import Ended
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.history import History
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.journal import Journal
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.recorder import Recorder
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.reporter import Reporter, Settings
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.run_state import RunState

RESULT = {"msg": "done", "changes": ["wrote a file", "restarted a unit"], "reasons": ["new host"]}


def cpu_seconds(action, *arguments):
    began = time.process_time()
    action(*arguments)
    return time.process_time() - began


def measure(host_count, folder):
    state = RunState(folder)
    reporter = Reporter(History(time.time()), Journal(state.path("journal")), Settings(str(folder)), len, print)
    recorder = Recorder(reporter, engine=None)
    recorder._phase = "nodes"
    hosts = [SimpleNamespace(name=f"node{number}") for number in range(host_count)]
    recording = 0.0
    for step in "0123456789":
        state.note("planned", work=[{"host": host.name, "phase": "nodes", "step": step} for host in hosts])
        task = SimpleNamespace(
            _uuid=step, action="example", get_name=step.title, get_vars=dict, delegate_to=None, timeout=0
        )
        for host in hosts:
            recording += cpu_seconds(recorder.task_started, host, task)
            state.note("began", host=host.name, step=step)
            state.note("task", host=host.name, task=step, started=time.time(), limit=300)
            result = Ended(host, task, RESULT, changed=True, timed_out=False)
            recording += cpu_seconds(recorder.task_ended, result)
    writing = cpu_seconds(reporter.close)
    size = (folder / "report.json").stat().st_size / 1e6
    print(f"{host_count} hosts x 10 tasks: recording {recording:.1f} s, writing {writing:.1f} s, {size:.1f} MB")


if __name__ == "__main__":
    for count in (500, 5000):
        with tempfile.TemporaryDirectory() as scratch:
            measure(count, Path(scratch))
