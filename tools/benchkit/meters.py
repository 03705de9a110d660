"""CPU seconds that the lab has used so far, read from the machine so that reading costs the hosts nothing."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from labkit import processes
from labkit.layout import Lab


class Reading(NamedTuple):
    hosts: float  # all that runs on them
    # By process ID:
    sessions: dict[int, float]  # sshd on the hosts for Ansible's user, with every command that has ended under it
    masters: dict[int, float]  # the controller's shared connections, which are no children of a run


def read(lab: Lab) -> Reading:
    sessions, masters = {}, {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            title = (process / "cmdline").read_bytes().decode(errors="replace")
            if title.startswith(f"ssh: {lab.ssh_sockets}/"):
                masters[int(process.name)] = process_seconds((process / "stat").read_text())
            elif is_session(title) and lab.name_of("") in (process / "cgroup").read_text():
                sessions[int(process.name)] = process_seconds((process / "stat").read_text())
    return Reading(sum(map(cgroup_seconds, processes.find_cgroups(lab.name_of("*")))), sessions, masters)


def is_session(title: str) -> bool:
    return title.startswith(("sshd: lab", "sshd-session: lab"))


def process_seconds(stat: str) -> float:
    """Its own, and those of the children that it has waited for."""
    return sum(map(int, stat.rpartition(")")[2].split()[11:15])) / os.sysconf("SC_CLK_TCK")


def cgroup_seconds(cgroup: Path) -> float:
    """0 in a hierarchy that does not count, so that a sum over all hierarchies counts each second once."""
    if (cgroup / "cpuacct.usage").exists():
        return int((cgroup / "cpuacct.usage").read_text()) / 1e9
    # A machine with cgroup v1 may also have a v2 hierarchy, which has no controllers.
    if (cgroup / "cgroup.controllers").exists() and (cgroup / "cgroup.controllers").read_text().strip():
        return int(dict(map(str.split, (cgroup / "cpu.stat").read_text().splitlines()))["usage_usec"]) / 1e6
    return 0.0


def growth(before: dict[int, float], after: dict[int, float]) -> float:
    return sum(seconds - before.get(pid, 0.0) for pid, seconds in after.items())
