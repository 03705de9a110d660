"""One `ansible-playbook` under ansible-runner, asked to stop or made to when that is due."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import shlex
import signal
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from ....module_utils.errors import SlipwayError
from ...requirements import unmet
from ..scheduling import survivors
from . import environment

POLL_SECONDS = 0.25
# A run keeps its deadline itself, and then needs time to undo a step and release the lease.
GRACE_SECONDS = 180.0
KILL_SECONDS = 15.0


def ansible_runner() -> Any:
    if problem := unmet("ansible-runner"):
        raise SlipwayError(problem)
    return importlib.import_module("ansible_runner")


@dataclass
class PlaybookRun:
    work: Path
    lock: Path
    deadline_at: float
    why_stop: Callable[[], str]
    hear: Callable[[str], None] = lambda _text: None  # gets the output piece by piece, and nothing in its pauses
    environment: Mapping[str, str] = field(default_factory=dict)
    # What came of it.
    stopped_for: str = ""
    terminated: bool = False
    had_hosts: bool = False
    output: str = ""
    stats: dict[str, Any] = field(default_factory=dict)

    def run(self, arguments: Sequence[str], answers: Mapping[str, str], output_dir: Path) -> int | None:
        """The exit status; none if a signal ended it."""
        runner = ansible_runner()
        launcher = ["-I", str(Path(__file__).with_name("launcher.py")), str(self.lock)]
        own = {
            **environment.variables(),
            **self.environment,
            survivors.VARIABLE: survivors.expect(self.lock.parent, self.deadline_at + GRACE_SECONDS),
            "SLIPWAY_STOP_FILE": str(self.work / "stop"),
            "SLIPWAY_DEADLINE_AT": f"{self.deadline_at:.3f}",
            "SLIPWAY_HISTORY_OUTPUT_DIR": str(output_dir),
            # ansible-runner wraps this callback, and under AWX it would be the wrapper itself.
            "ANSIBLE_STDOUT_CALLBACK": "default",
        }
        config = runner.RunnerConfig(
            str(self.work / "runner"),
            project_dir=os.getcwd(),  # for the same ansible.cfg
            binary=sys.executable,
            cmdline=shlex.join([*launcher, *environment.ansible("playbook"), *arguments]),
            envvars=own,
            passwords=dict(answers),
            quiet=True,
        )
        config.prepare()
        config.pexpect_timeout = POLL_SECONDS
        # ansible-runner brings back the pass's whole environment, and turns host key checking off.
        for name in {*os.environ, "ANSIBLE_HOST_KEY_CHECKING"} - own.keys():
            config.env.pop(name, None)
        artifacts = Path(config.artifact_dir)

        def forget_command(*_status: Any, **_config: Any) -> None:
            """That file has the environment, with whatever credentials are in it."""
            (artifacts / "command").unlink(missing_ok=True)

        self.lock.write_bytes(b"")
        (artifacts / "stdout").touch(0o600)
        with (artifacts / "stdout").open(encoding="utf-8", errors="replace") as stdout:
            watch = functools.partial(self._watch, stdout)
            process = runner.Runner(config, watch, event_handler=self._note, status_handler=forget_command)
            status: int | None = process.run()[1]
            self.hear(stdout.read())
        self.output = (artifacts / "stdout").read_text("utf-8", "replace")
        if status == 0 or not survivors.of(self.lock.parent):
            survivors.forget(self.lock.parent)
        return status

    def _note(self, event: dict[str, Any]) -> bool:
        """Says that no event is to be stored: results can hold anything."""
        if event.get("event") == "playbook_on_stats":
            self.had_hosts = bool(event["event_data"].get("processed"))
            self.stats = event["event_data"].get("artifact_data") or {}
        return False

    def _watch(self, stdout: TextIO) -> bool:
        """True has ansible-runner send SIGKILL, which skips all cleaning up and misses Ansible's workers."""
        self.hear(stdout.read())
        if not self.stopped_for and (reason := self.why_stop()):
            self.stopped_for = reason
            (self.work / "stop").touch()
        overdue = time.time() - self.deadline_at - GRACE_SECONDS
        if overdue > 0 and not self.terminated and (pid := self.lock.read_text()):
            self.terminated = True
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGTERM)
        return overdue > KILL_SECONDS
