"""Why a program's data cannot be in a folder, or cannot move there now. Read-only: the plan and the host both ask."""

from __future__ import annotations

import glob
import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from pathlib import Path

from ... import data_folders
from ...data_folders import KINDS
from ..records import placement
from ..records.placement import Placement
from ..system import mounts, users
from . import disks, leftovers, places

# Where a copy is put together.
DRAFT = ".slipway-arriving"
# etcd allocates two log segments of 64 MB, and writes on while the others move.
RESERVE = 160 << 20
IN_MEMORY = ("tmpfs", "ramfs")
# Overlays cannot be kept on these.
NO_OVERLAYS = ("overlay", "nfs", "nfs4", "cifs", "vfat", "exfat")
BUSY = (
    "containers run on {folder}. Drain the node. If pods remain, as those of DaemonSets do, run `systemctl disable "
    "kubelet` there and reboot it. Then run `site` again, and uncordon the node"
)


def own_names(name: str, folder: str) -> list[str]:
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    return [each for each in names if re.fullmatch(KINDS[name].own, each)]


def has_data(name: str, folder: str, disk: str) -> bool:
    """What lies beneath the mount point of a disk is not the program's data."""
    vital = KINDS[name].vital
    return bool(vital and not disks.is_absent(disk) and glob.glob(f"{glob.escape(folder)}/{vital}"))


def has_containers() -> bool:
    return bool(glob.glob(f"{leftovers.TASKS}/*/*"))


def disk_for(folder: str, now: Placement) -> str:
    return disks.of(folder, {now.other: [now.other_disk], now.folder: [now.disk]}.get(folder, []))


def obstacle(name: str, folder: str, is_installed: bool) -> str:
    """With the way out, or nothing."""
    now = placement.of(name)
    # What lies at the usual place of a program that Slipway has not installed is not Slipway's to move.
    if not (is_installed or placement.recorded(name)):
        now = Placement(KINDS[name].default)
        return next(chain(_of_place(name, folder, now), _of_target(name, folder, now)), "")
    return next(chain(_of_place(name, folder, now), _of_target(name, folder, now), _of_move(name, folder, now)), "")


def obstacle_in_place(name: str, folder: str) -> str:
    """For data that is to become Slipway's where it lies."""
    return next(_of_place(name, folder, Placement(folder)), "")


def survey(wanted: Mapping[str, str], installed: Collection[str]) -> dict[str, dict[str, str]]:
    """Program -> folder -> its obstacle, for each folder that a plan may choose."""
    found = {}
    for name, kind in KINDS.items():
        folders = {placement.of(name).folder, *([wanted[name] or kind.default] if name in wanted else [])}
        found[name] = {folder: text for folder in folders if (text := obstacle(name, folder, name in installed))}
    return found


def _of_place(name: str, folder: str, now: Placement) -> Iterator[str]:
    real, user = os.path.realpath(folder), KINDS[name].user
    if disks.is_absent(disk := disk_for(folder, now)):
        yield (
            f"{disk} is not mounted. Mount it. If that disk is gone for good, mount another there, or name another "
            "folder"
        )
    if real != folder and (wish := data_folders.taken(name, real)):
        yield f"it leads to {real}, and must be {wish}"
    if user and real != folder and real.count("/") == 1 and (foreign := _foreign(name, folder)):
        yield f"it leads to {real}, which also holds {foreign}, and only {user} may enter it. Name another folder"
    parents = [*map(str, Path(real).parents), *map(str, Path(folder).parents)] if user else []
    for parent in (each for each in parents if os.path.isdir(each) and not users.may_pass(user, each)):
        yield f"the user {user} could not pass through {parent}. Run `chmod o+x {parent}`"


def _foreign(name: str, folder: str) -> str:
    names = set(os.listdir(folder) if os.path.isdir(folder) else ()) - {"lost+found", DRAFT, *own_names(name, folder)}
    return ", ".join(sorted(names)[:3])


def _of_target(name: str, folder: str, now: Placement) -> Iterator[str]:
    if disks.is_same(folder, now.folder):
        return
    if now.other not in ("", folder):
        yield f"the move between {now.folder} and {now.other} is unfinished. First run `site` with one of those"
    if hindrance := places.describe(folder, mounts.types())["obstacle"]:
        yield hindrance
    stale = "" if folder == now.other else ", ".join(own_names(name, folder)[:3])
    if held := stale or (folder != KINDS[name].default and _foreign(name, folder)):
        yield f"it holds {held}, which is not this {name}'s. Move that away, or name an empty folder"
    kind = mounts.types().get(disks.mount_of(folder), "")
    if kind in (NO_OVERLAYS if KINDS[name].expendable else IN_MEMORY):
        yield f"it is on a file system of the type {kind}, which cannot keep {name}'s data. Use ext4 or XFS"


def _of_move(name: str, folder: str, now: Placement) -> Iterator[str]:
    if folder == now.folder:
        return
    if name == "containerd" and has_containers():
        yield BUSY.format(folder=now.folder)
    if disks.is_same(folder, now.folder) or disks.is_absent(now.disk):
        return
    source = os.path.realpath(now.folder)
    if disks.is_within(folder, source) or disks.is_within(source, folder):
        yield f"the data is in {now.folder}, and one of the two is within the other. Name a folder beside it"
    for point in mounts.mounted():
        if any(mounts.within(point, f"{source}/{each}") for each in own_names(name, source)):
            yield f"{point} is mounted within the data, and a move never crosses a mount. Unmount it"
    if lack := lack_of_room(name, now.folder, folder, reusing=folder == now.other):
        yield f"{lack}. Make room"


def lack_of_room(name: str, source: str, target: str, reusing: bool = False) -> str:
    """`reusing`: what an earlier attempt has left at the target gives way."""
    # Within one mount the files are linked.
    if disks.mount_of(source) == disks.mount_of(target):
        return ""
    needed = RESERVE + _size(source, own_names(name, source))
    free = shutil.disk_usage(disks.existing_part(target)).free
    free += _size(target, [DRAFT, *own_names(name, target)]) if reusing else 0
    return f"its disk has {free >> 20} MiB free, and the data needs {(needed >> 20) + 1}" if free < needed else ""


def _size(folder: str, names: list[str]) -> int:
    sizes = {}
    for top in names:
        for parent, folders, others in os.walk(f"{folder}/{top}"):
            for each in (*folders, *others):
                try:
                    status = os.lstat(f"{parent}/{each}")
                except FileNotFoundError:  # the program still runs
                    continue
                sizes[status.st_ino] = status.st_blocks * 512
    return sum(sizes.values())
