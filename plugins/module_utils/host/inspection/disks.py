"""Which disk a folder belongs on, whether or not that is mounted. Read-only."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Collection
from pathlib import Path

from ..reconcile.resources import UNIT_DIR
from ..system import files, mounts

FSTAB = "/etc/fstab"


def declared() -> list[str]:
    """The mount points in fstab and in the operator's mount units."""
    points = re.findall(r"(?m)^[ \t]*[^#\s]\S*[ \t]+(/\S*)", files.read_text(FSTAB))
    for unit in filter(os.path.isfile, glob.glob(f"{UNIT_DIR}/*.mount")):
        points += re.findall(r"(?m)^[ \t]*Where[ \t]*=[ \t]*(/\S*)", files.read_text(unit))
    return [os.path.normpath(point) for point in points]


def of(folder: str, known: Collection[str] = ()) -> str:
    """The mount point, or nothing for one that the system cannot run without. `known` are those it has been on."""
    real, state = os.path.realpath(folder), os.path.realpath(files.STATE_DIR)
    wanted = [os.path.realpath(point) for point in declared() if mounts.within(folder, point)]
    points = [point for point in (*mounts.mounted(), *declared(), *wanted, *known) if point]
    above = [point for point in points if mounts.within(real, point) and not mounts.within(state, point)]
    return max(above, key=len, default="")


def is_absent(disk: str) -> bool:
    return bool(disk) and disk not in mounts.mounted()


def existing_part(folder: str) -> str:
    """The folder, or else the nearest one above it."""
    real = os.path.realpath(folder)
    while not os.path.isdir(real):
        real = os.path.dirname(real)
    return real


def mount_of(folder: str) -> str:
    real = existing_part(folder)
    return max((point for point in mounts.mounted() if mounts.within(real, point)), key=len, default="/")


def is_same(one: str, other: str) -> bool:
    """Also by way of a link or a bind mount."""
    return one == other or (os.path.isdir(one) and os.path.isdir(other) and os.path.samefile(one, other))


def is_within(inner: str, outer: str) -> bool:
    return any(is_same(str(each), os.path.realpath(outer)) for each in Path(os.path.realpath(inner)).parents)
