"""Deleting trees without ever crossing a mount."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection

from ...errors import SlipwayError
from . import files

# Like the folders at the top, these are never one program's alone.
SHARED = ("/usr/bin", "/usr/lib", "/usr/local", "/usr/local/bin", "/usr/sbin", "/var/lib", "/var/log")


def parse(mountinfo: str) -> list[str]:
    """From the kernel's table, since a bind mount within one file system has no device number of its own."""
    points = (line.split(" ")[4] for line in _lines(mountinfo))
    return [re.sub(r"\\([0-7]{3})", lambda match: chr(int(match.group(1), 8)), point) for point in points]


def mounted() -> list[str]:
    return parse(_table())


def types() -> dict[str, str]:
    """Mount point -> the type of its file system."""
    table = _table()
    return dict(zip(parse(table), (line.partition(" - ")[2].split(" ")[0] for line in _lines(table))))


def _lines(table: str) -> list[str]:
    """The kernel escapes a newline in a name, but nothing else that `splitlines` would split at."""
    return [line for line in table.split("\n") if line]


def _table() -> str:
    with open("/proc/self/mountinfo", "rb") as table:
        return os.fsdecode(table.read())


def within(point: str, directory: str) -> bool:
    return point == directory or point.startswith(directory + "/")


def empty_directory(directory: str, keep: Collection[str] = ()) -> None:
    """Delete what a folder holds, but for the names in `keep`. If anything is mounted on the rest, delete nothing."""
    if not os.path.isdir(directory):
        return
    real = os.path.realpath(directory)
    if os.path.islink(directory) and (real.count("/") == 1 or real in SHARED):
        raise SlipwayError(
            f"{directory} is a link to {real}, which others may use too, so nothing there was deleted. "
            "Delete what is the cluster's, and then the link."
        )
    doomed = [os.path.join(real, name) for name in os.listdir(real) if name not in keep]
    for point in mounted():
        if any(within(point, path) for path in doomed):
            raise SlipwayError(f"{point} is mounted inside {directory}, so nothing there was deleted. Unmount it.")
    for path in doomed:
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            files.remove(path)


def remove_directory(directory: str) -> None:
    """A mount point or a link stays, empty: it is the operator's."""
    empty_directory(directory)
    if os.path.isdir(directory) and not os.path.islink(directory) and os.path.realpath(directory) not in mounted():
        os.rmdir(directory)
