"""Whether sudo records what passes through this module, as its I/O log does."""

from __future__ import annotations

import os
from itertools import takewhile

from ..system import files

STREAMS = {0: "input", 1: "output"}
# The module, a shell or two, and sudo with its monitor.
DEEPEST = 8


def recorded_streams() -> list[str]:
    """sudo hands a pipe on as it is, unless it records it. That holds for every source of its policy, LDAP too."""
    line = _ancestry()
    before = list(takewhile(lambda process: not _is_sudo(process), line))
    sudos = list(takewhile(_is_sudo, line[len(before) :]))
    return [name for number, name in STREAMS.items() if sudos and _is_relayed(number, sudos[-1], before[-1])]


def _is_sudo(process: int) -> bool:
    return files.read_text(f"/proc/{process}/comm").strip() == "sudo"


def _ancestry() -> list[int]:
    line = [os.getpid()]
    while len(line) < DEEPEST and line[-1] > 1:
        # The program's name comes before the other fields, and may hold anything.
        line.append(int(files.read_text(f"/proc/{line[-1]}/stat").rpartition(")")[2].split()[1]))
    return line


def _is_relayed(number: int, sudo: int, command: int) -> bool:
    """A terminal is relayed in any case, and so tells nothing."""
    outer, inner = (os.readlink(f"/proc/{process}/fd/{number}") for process in (sudo, command))
    return outer != inner and not outer.startswith("/dev/")
