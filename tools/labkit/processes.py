"""Ending the lab's processes by their cgroup or namespace, which needs no records and so survives a crash."""

import os
import signal
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from labkit.shell import LabError, wait_until

CGROUPS = Path("/sys/fs/cgroup")


def find_cgroups(pattern: str, root: Path = CGROUPS) -> list[Path]:
    """Hosts sit below the cgroup of whoever started them, in every hierarchy."""
    found = []
    for parent, children, _ in os.walk(root):
        found += [Path(parent, child) for child in children if fnmatchcase(child, pattern)]
        children[:] = [child for child in children if not child.startswith("slipway-")]
    return found


def kill_cgroups(pattern: str) -> None:
    for cgroup in _with_descendants(find_cgroups(pattern)):
        with suppress(OSError):
            _kill(int(pid) for pid in (cgroup / "cgroup.procs").read_text().split())
            # Under cgroup v1, a frozen process does not die.
            if (cgroup / "freezer.state").exists():
                (cgroup / "freezer.state").write_text("THAWED")


def remove_cgroups(pattern: str) -> None:
    def removed() -> bool:
        kill_cgroups(pattern)
        for cgroup in _with_descendants(find_cgroups(pattern)):
            with suppress(OSError):
                cgroup.rmdir()
        return not find_cgroups(pattern)

    if not wait_until(removed, 60):
        raise LabError(f"these cgroups are still in use: {', '.join(map(str, find_cgroups(pattern)))}")


def empty_namespace(namespace: Path) -> None:
    """End what was started under `run`, except the callers of this very process."""
    spared = _own_ancestry()

    def emptied() -> bool:
        members = _members(namespace) - spared
        _kill(members)
        return not members

    if not wait_until(emptied, 30):
        raise LabError(f"these processes do not end: {sorted(_members(namespace) - spared)}")


def end_session(namespace: Path, session: int) -> None:
    """Only within the namespace, since the number may have passed to another program."""
    for pid in _members(namespace):
        with suppress(ProcessLookupError):
            if os.getsid(pid) == session:
                _kill([pid])


def _members(namespace: Path) -> set[int]:
    members = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if namespace.samefile(process / "ns/net"):
                members.add(int(process.name))
    return members


def _own_ancestry() -> set[int]:
    ancestry = set()
    pid = os.getpid()
    with suppress(OSError):
        while pid > 0 and pid not in ancestry:
            ancestry.add(pid)
            pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    return ancestry


def _with_descendants(cgroups: list[Path]) -> list[Path]:
    return [Path(folder) for cgroup in cgroups for folder, _, _ in os.walk(cgroup, topdown=False)]


def _kill(pids: Iterable[int]) -> None:
    for pid in pids:
        # A process in another pid namespace is listed as 0, which `kill` reads as "my own group".
        if pid > 0:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
