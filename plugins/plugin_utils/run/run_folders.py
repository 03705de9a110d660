"""Ansible's temporary folders, one for each run: marking this run's as in use, and removing those of dead runs."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import shutil
from pathlib import Path

OWN = "slipway"
# Held by the run's main process. Unlike a process id, a lock means the same in a container and after a boot.
LOCK = "slipway.lock"
# The process id, and what `mkdtemp` adds.
_NAME = re.compile(r"ansible-local-(\d+)\w{8}")


def enter(run: Path) -> Path:
    """The place for Slipway's files in the folder of this run."""
    if _process_of(run) == os.getpid() and not (run / LOCK).exists() and not (run / f"{LOCK}.new").exists():
        with contextlib.suppress(OSError):  # a file system without locks
            fcntl.lockf(os.open(run / f"{LOCK}.new", os.O_WRONLY | os.O_CREAT, 0o600), fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.rename(run / f"{LOCK}.new", run / LOCK)
    if not (run / OWN).exists():
        for other in set(run.parent.glob("ansible-local-*")) - {run}:
            with contextlib.suppress(OSError):  # it is in use, another user's, or has just gone
                _remove_if_dead(other)
    return run / OWN


def _remove_if_dead(run: Path) -> None:
    pid = _process_of(run)
    if pid is None or run.is_symlink() or run.stat().st_uid != os.getuid():
        return
    if (run / LOCK).exists():
        with (run / LOCK).open("a") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(run)
    elif (run / OWN).exists():
        # Only workers have run Slipway's code, as when a play uses a module alone.
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            shutil.rmtree(run / OWN)


def _process_of(run: Path) -> int | None:
    named = _NAME.fullmatch(run.name)
    return int(named[1]) if named else None
