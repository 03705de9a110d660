"""Running programs without a shell, within a deadline."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass

from ... import layout
from ...deadline import Deadline
from ...errors import DeadlineExceeded, SlipwayError

SYSTEM_PATH = layout.SYSTEM_PATH
OUTPUT_LIMIT = 16 * 1024 * 1024


@dataclass(frozen=True)
class Finished:
    status: int | None  # None when it was killed for lack of time
    output: str


def run_for(seconds: float, command: list[str], environment: dict[str, str] | None = None) -> Finished:
    """Run a program in its own process group, and kill the whole group when time is up."""
    variables = {**os.environ, "PATH": SYSTEM_PATH, "LC_ALL": "C", **(environment or {})}
    # A file, not a pipe: a daemon that the program leaves behind would hold a pipe open.
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=variables, start_new_session=True
        )
        try:
            status: int | None = _wait(child, seconds)
        except subprocess.TimeoutExpired:
            status = None
            for group in _groups_of(child.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(group, signal.SIGKILL)
            child.wait()
        output.seek(max(0, output.seek(0, os.SEEK_END) - OUTPUT_LIMIT))
        return Finished(status, output.read().decode(errors="replace"))


def _wait(child: subprocess.Popen[bytes], seconds: float) -> int:
    """With a timeout, `Popen.wait` polls, and notices the end up to 50 ms late."""
    waiter = threading.Thread(target=child.wait, daemon=True)
    waiter.start()
    waiter.join(seconds)
    if child.returncode is None:
        raise subprocess.TimeoutExpired(child.args, seconds)
    return child.returncode


def _groups_of(leader: int) -> set[int]:
    """The leader's process group, and those that its descendants have made, as `timeout` and `sudo` do."""
    processes = {}
    for name in pids():
        with contextlib.suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as status:
            parent, group, session = map(int, status.read().rpartition(b")")[2].split()[1:4])
            processes[int(name)] = parent, group, session
    family = {pid for pid, (_parent, _group, session) in processes.items() if session == leader}
    while more := {pid for pid, (parent, _group, _session) in processes.items() if parent in family} - family:
        family |= more
    return {leader, *(processes[pid][1] for pid in family)}


def attempt(command: list[str], deadline: Deadline, environment: dict[str, str] | None = None) -> Finished:
    doing = f"running `{' '.join(command)[:200]}`"
    deadline.check(doing)
    finished = run_for(deadline.remaining(), command, environment)
    if finished.status is None:
        raise DeadlineExceeded(f"The deadline passed while {doing}.\n{finished.output[-2000:]}".strip())
    return finished


def run(command: list[str], deadline: Deadline, environment: dict[str, str] | None = None) -> str:
    finished = attempt(command, deadline, environment)
    if finished.status:
        raise SlipwayError(f"`{' '.join(command)}` ended with status {finished.status}:\n{finished.output[-2000:]}")
    return finished.output


def pids() -> list[str]:
    return list(filter(str.isdecimal, os.listdir("/proc")))


def named(program: str) -> dict[int, list[str]]:
    """The command lines of the processes that run a program."""
    found = {}
    for pid in pids():
        with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline", errors="replace") as line:
            words = line.read().split("\0")
            if os.path.basename(words[0]) == program:
                found[int(pid)] = words
    return found


def lasting_python() -> str:
    """This interpreter, if possible by a name that an upgrade of the distribution keeps."""
    plain = os.path.join(os.path.dirname(sys.executable), "python3")
    return plain if os.path.realpath(plain) == os.path.realpath(sys.executable) else sys.executable
