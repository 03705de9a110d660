"""Deleting trees without ever crossing a mount."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection

from ..errors import SlipwayError
from . import files


def parse(mountinfo: str) -> list[str]:
    """From the kernel's table, since a bind mount within one file system has no device number of its own."""
    points = (line.split(" ")[4] for line in mountinfo.splitlines())
    return [re.sub(r"\\([0-7]{3})", lambda match: chr(int(match.group(1), 8)), point) for point in points]


def mounted() -> list[str]:
    with open("/proc/self/mountinfo", "rb") as table:
        return parse(os.fsdecode(table.read()))


def within(point: str, directory: str) -> bool:
    return point == directory or point.startswith(directory + "/")


def empty_directory(directory: str, keep: Collection[str] = ()) -> None:
    """Delete what a folder holds, but for the names in `keep`. If anything is mounted on the rest, delete nothing."""
    if not os.path.isdir(directory):
        return
    real = os.path.realpath(directory)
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
