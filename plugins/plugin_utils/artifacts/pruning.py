"""Removing from the controller's cache what no run has used for long.

An entry's time of change is its last use. A run renews that before it looks inside, and an entry is judged and taken
away under a lock that keeps renewals out. So none goes that a run has been given.
"""

from __future__ import annotations

import fcntl
import json
import math
import os
import re
import shutil
import stat
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...module_utils.host.system import mounts

DAY = 24 * 3600
# For what can be made again from the operator's own files.
LOCAL_SECONDS = 30 * DAY
# For downloaded programs. Charts and manifests stay: they are small, and their source may be gone.
DOWNLOADED_SECONDS = 365 * DAY
# Its time of change is that of the last pruning.
LOCK = "pruning.lock"

_ENTRY = re.compile(r"[0-9a-f]{32}")
_MEMO = re.compile(r"[0-9a-f]{32}\.json")
_SCRATCH = re.compile(r"partial-[a-z0-9_]{8}")
_GONE = re.compile(rf"({_ENTRY.pattern}|{_SCRATCH.pattern})\.gone")


def note_use(entry: Path) -> None:
    with suppress(OSError):  # it is yet to be made, or the cache is read-only
        if _age(entry) > DAY:
            with _locked(entry.parent, fcntl.LOCK_SH):
                os.utime(entry)


def set_aside(path: Path, cache: Path) -> None:
    """For a later pruning, which follows no link and crosses no mount."""
    with suppress(FileNotFoundError):
        path.rename(cache / f"{uuid.uuid4().hex}.gone")


def prune(cache: Path, has_downloaded: bool = False) -> None:
    """For a run that adds something. Only one that has just downloaded a release shows that releases can be had."""
    if not has_downloaded and os.path.exists(cache / LOCK) and 0 <= _age(cache / LOCK) < DAY:
        return
    # No run fails for this, and the next pruning tries again.
    with suppress(OSError):
        cache = cache.resolve()
        points = [point for point in mounts.mounted() if mounts.within(point, str(cache))]

        def removable() -> list[Path]:
            return [path for path in cache.iterdir() if not any(mounts.within(each, str(path)) for each in points)]

        with _locked(cache, fcntl.LOCK_EX):
            os.utime(cache / LOCK)
            for path in removable():
                with suppress(OSError):
                    _retire_if_unused(path, has_downloaded)
        for path in removable():
            if _GONE.fullmatch(path.name):
                shutil.rmtree(path, ignore_errors=True)


def _retire_if_unused(path: Path, has_downloaded: bool) -> None:
    """Slipway's own are known by name and content, since earlier releases marked nothing."""
    if (age := _age(path)) <= LOCAL_SECONDS:
        return
    mode = path.lstat().st_mode
    if stat.S_ISREG(mode) and _MEMO.fullmatch(path.name):
        path.unlink()
    elif stat.S_ISDIR(mode) and age > _lifetime(path, has_downloaded):
        # In one step, so that a kill leaves no half of an entry under its name.
        path.rename(f"{path}.gone")


def _lifetime(folder: Path, has_downloaded: bool) -> float:
    if _SCRATCH.fullmatch(folder.name):
        names = set(os.listdir(folder))
        return LOCAL_SECONDS if not names or names & {"download", "content"} else math.inf
    # Earlier releases note the use of an archive by writing its lock, and that of a program not at all.
    if not _ENTRY.fullmatch(folder.name) or _age(folder / "lock") <= LOCAL_SECONDS or (folder / "digest").exists():
        return math.inf
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        if not json.loads((folder / "index.json").read_text())["origin"]:
            return DOWNLOADED_SECONDS if has_downloaded else math.inf
    return LOCAL_SECONDS


def _age(path: Path) -> float:
    return time.time() - path.lstat().st_mtime


@contextmanager
def _locked(cache: Path, kind: int) -> Iterator[None]:
    with (cache / LOCK).open("a+") as lock:
        fcntl.flock(lock, kind)
        yield
