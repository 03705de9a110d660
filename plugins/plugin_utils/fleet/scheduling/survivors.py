"""Commands that outlive the Ansible which started them.

Ansible passes no descriptor on to a command, so no lock covers them. They do inherit a mark in their environment.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from pathlib import Path

VARIABLE = "SLIPWAY_FLEET_RUN"
# Beside the run's lock, from before a run starts until it has succeeded or has been seen to leave nothing.
NOTE = "run.json"


def expect(folder: Path, until: float) -> str:
    """Returns the mark. After `until` the run would have been ended, so nothing waits for it any more."""
    mark = os.urandom(12).hex()
    (folder / NOTE).write_text(json.dumps({"mark": mark, "until": until}))
    return mark


def forget(folder: Path) -> None:
    (folder / NOTE).unlink(missing_ok=True)


def of(folder: Path) -> list[int]:
    try:
        note = json.loads((folder / NOTE).read_bytes())
        if time.time() > note["until"]:
            return []
        entry = f"{VARIABLE}={note['mark']}".encode()
        return [int(name) for name in os.listdir("/proc") if name.isdecimal() and _is_command(name, entry)]
    except (OSError, KeyError, TypeError, ValueError):
        return []


def _is_command(pid: str, entry: bytes) -> bool:
    """A daemon that a playbook has started on purpose, or SSH's shared connection, has let go of Ansible's pipes."""
    process = Path("/proc", pid)
    with contextlib.suppress(OSError):
        if entry in (process / "environ").read_bytes().split(b"\0"):
            is_attached = any(os.readlink(process / "fd" / each).startswith(("pipe:", "/dev/pts/")) for each in "12")
            return is_attached and b"[mux]" not in (process / "cmdline").read_bytes()
    return False
