"""The process of a run: what starts it, its name in a lease, and whether the one that a lease names is dead."""

from __future__ import annotations

import getpass
import multiprocessing
import os
import socket
import uuid
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import Any

from ...module_utils.host.system.files import read_text


def is_awx_job() -> bool:
    return "AWX_PRIVATE_DATA_DIR" in os.environ


def holder(pid: int, operation: str, now: datetime) -> dict[str, Any]:
    return {
        "id": str(uuid.uuid4()),
        "operation": operation,
        "user": _user(),
        "machine": socket.gethostname(),
        "since": f"{now:%Y-%m-%d %H:%M:%S} UTC",
        "space": _process_space(),
        "pid": pid,
        "start": _start(pid),
    }


def is_dead(other: dict[str, Any]) -> bool:
    """Only a process of this very controller can be known to be."""
    if other["space"] != _process_space():
        return False
    try:
        os.kill(other["pid"], 0)
    except ProcessLookupError:
        return True
    except PermissionError:
        return False
    return bool(_start(other["pid"]) != other["start"])


def is_orphan() -> bool:
    """Whether this is a worker of a killed run. Since ansible-core 2.19, one outlives even a kill of the group."""
    run = multiprocessing.parent_process()
    return run is not None and run.pid != os.getppid()


def descendants(pid: int) -> list[int]:
    """None on a system without /proc."""
    children = defaultdict(list)
    for folder in Path("/proc").glob("[0-9]*"):
        if fields := _status(int(folder.name)):
            children[int(fields[1])].append(int(folder.name))
    found = children.pop(pid, [])
    for each in found:
        found.extend(children.pop(each, []))
    return found


def _process_space() -> str:
    """Where a process id means the same process. Containers can share a name and a boot, but not a namespace."""
    namespace = os.readlink("/proc/self/ns/pid") if os.path.exists("/proc/self/ns/pid") else ""
    return f"{socket.gethostname()} {read_text('/proc/sys/kernel/random/boot_id').strip()} {namespace}"


def _start(pid: int) -> str:
    """Tells a process from a later one with its id, and from its own remains."""
    fields = _status(pid)
    return "" if not fields else "ended" if fields[0] == "Z" else fields[19]


def _status(pid: int) -> list[str]:
    """The fields after its name."""
    try:
        return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return []


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"user {os.getuid()}"
