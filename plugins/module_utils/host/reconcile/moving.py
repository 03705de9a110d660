"""Keeping a program's data in the folder that its component names.

A move copies the stopped program's data, and then changes the record in `placement`. The unit starts only on the folder
that is on record, so wherever a move is cut short, exactly one copy counts. The other is deleted after the gate.
"""

from __future__ import annotations

import contextlib
import os
import stat
import time
from dataclasses import replace

from ...data_folders import KINDS
from ...deadline import Deadline
from ...errors import SlipwayError, reworded
from ..inspection import disks, stores
from ..records import placement
from ..records.placement import Placement
from ..system import files, mounts, process, selinux, systemd, users
from . import ledger
from .ledger import Entry
from .resources import Component


def require(name: str, folder: str) -> None:
    if obstacle := stores.obstacle(name, folder, ledger.load(name) is not None):
        raise SlipwayError(f"{name} cannot keep its data in {folder}: {obstacle}.")


def start_afresh(name: str, folder: str) -> None:
    """Put the folder on record if there is nothing to move: no data, or only on a disk that is gone."""
    now = placement.of(name)
    is_ours = ledger.load(name) is not None or placement.recorded(name) is not None
    has_data = is_ours and not disks.is_absent(now.disk) and stores.own_names(name, now.folder)
    if now.folder != folder and not has_data:
        _clear_other(name)
        placement.save(name, Placement(folder, stores.disk_for(folder, now)))


def claim(name: str, folder: str) -> list[str]:
    """For data that is written before its component is installed, should the run end in between. Returns warnings."""
    require(name, folder)
    spared = _spare_last_copy(name)
    start_afresh(name, folder)
    now, entry = placement.of(name), ledger.load(name) or Entry(name, unit=name)
    if now.folder == KINDS[name].default:
        entry.data.setdefault(now.folder, ledger.names_in(now.folder))
    entry.directories = sorted({*entry.directories, *files.missing_directories(now.folder)})
    ledger.save(entry)
    files.make_directory(now.folder, KINDS[name].mode)
    return spared


def _spare_last_copy(name: str) -> list[str]:
    """If the copy that counts is gone, the outdated one gets a name that no move deletes. Says where it is."""
    now = placement.of(name)
    if not (now.other and stores.has_data(name, now.other, now.other_disk)):
        return []
    if stores.has_data(name, now.folder, now.disk):
        return []
    aside = f"{now.other}/outdated-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
    os.rename(f"{now.other}/{KINDS[name].vital.partition('/')[0]}", aside)
    return [f"{name}'s data in {now.folder} is gone. A copy from before its move stays in {aside}."]


def located(component: Component, before: Entry | None) -> Entry | None:
    """The entry before a change. One from before it had a store does not say where a rollback must take the data."""
    if component.store and not before:
        start_afresh(component.name, component.store)
    elif component.store and before and before.settled:
        return replace(before, folder=placement.of(component.name).folder)
    return before


def announce(entry: Entry, deadline: Deadline) -> None:
    """Before the folder is made and the unit is written."""
    if not (folder := entry.folder):
        return
    if made := users.lacking(KINDS[entry.name].user):
        entry.accounts = sorted({*entry.accounts, *made})
    if os.path.isdir(folder) and folder not in entry.directories:
        status = os.stat(folder)
        entry.found_as.setdefault(folder, [status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)])
    ledger.save(entry)
    if made:
        users.create(KINDS[entry.name].user, deadline)
    now = placement.of(entry.name)
    disk = stores.disk_for(folder, now)
    if now.folder == folder:
        placement.save(entry.name, replace(now, disk=disk))
    else:
        placement.save(entry.name, Placement(now.folder, now.disk or disks.of(now.folder), folder, disk))
    files.make_directory(folder, KINDS[entry.name].mode)
    # The policy knows only the usual folder. What is made in this one inherits its label.
    with contextlib.suppress(OSError):
        selinux.label(os.path.realpath(folder), KINDS[entry.name].default)


def move(name: str, folder: str, deadline: Deadline) -> None:
    """The unit on disk must be one that heeds the record."""
    if not folder or (now := placement.of(name)).folder == folder:
        return
    disk = stores.disk_for(folder, now)
    if disks.is_absent(disk) or (disks.is_absent(now.disk) and not KINDS[name].expendable):
        absent = disk if disks.is_absent(disk) else now.disk
        raise SlipwayError(f"{name}'s data cannot move from {now.folder} to {folder}, since {absent} is not mounted.")
    _require_idle(name, now.folder)
    systemd.stop(name, deadline)
    # The kubelet may have started a pod meanwhile.
    _require_idle(name, now.folder)
    if not (disks.is_same(now.folder, folder) or disks.is_absent(now.disk)):
        if folder != now.other and stores.own_names(name, folder):
            raise SlipwayError(f"{name}'s data cannot move to {folder}, which holds other data.")
        _spare_last_copy(name)
        placement.save(name, replace(now, other=folder, other_disk=disk))
        _copy(name, now.folder, folder, deadline)
    placement.save(name, Placement(folder, disk, now.folder, now.disk))


def _require_idle(name: str, folder: str) -> None:
    if name == "containerd" and stores.has_containers():
        raise SlipwayError(f"containerd's data cannot move, since {stores.BUSY.format(folder=folder)}.")


def _copy(name: str, source: str, target: str, deadline: Deadline) -> None:
    draft, names = f"{target}/{stores.DRAFT}", stores.own_names(name, source)
    files.make_directory(target, KINDS[name].mode)
    mounts.remove_directory(draft)
    # On the way back, the outdated copy is kept for as long as possible: the other disk may be failing.
    if stores.lack_of_room(name, source, target):
        _delete(name, target)
    files.make_directory(draft, 0o700)
    if names:
        links = ["--link"] * (disks.mount_of(source) == disks.mount_of(target))
        command = ["--archive", "--no-dereference", "--target-directory", draft, *(f"{source}/{it}" for it in names)]
        # Not every file system has links, and one mount may have several that cannot share them.
        if not links or process.attempt(["cp", *links, *command], deadline).status:
            mounts.empty_directory(draft)
            process.run(["cp", *command], deadline)
    _delete(name, target, with_draft=False)
    for each in names:
        os.rename(f"{draft}/{each}", f"{target}/{each}")
    os.rmdir(draft)
    process.run(["sync", "--file-system", target], deadline)


def _delete(name: str, folder: str, with_draft: bool = True) -> None:
    """Only the program's own names."""
    if os.path.isdir(folder):
        doomed = {*stores.own_names(name, folder), *[stores.DRAFT] * with_draft}
        mounts.empty_directory(os.path.realpath(folder), keep=set(os.listdir(folder)) - doomed)


def take_back(name: str, folder: str, deadline: Deadline) -> list[str]:
    """Says what it did."""
    present = placement.of(name).folder
    try:
        move(name, folder, deadline)
    except (SlipwayError, OSError) as failure:
        # Its unit is still the one for that folder, and what has failed may not be the program at all.
        systemd.resume(name)
        raise reworded(failure, f"{str(failure).rstrip('.')}. Its data stays in {present}") from None
    # A disk that fails must not keep the program from starting. The next run tries again.
    with contextlib.suppress(SlipwayError, OSError):
        _clear_other(name)
    return [f"The data of {name} was moved back to {folder}."] * (present != folder)


def finish(name: str, folder: str) -> None:
    """Once the program is healthy in this folder."""
    if (now := placement.of(name)).folder != folder:
        return
    try:
        _clear_other(name)
    except OSError as error:
        raise SlipwayError(
            f"{name} is healthy in {folder}, but the old copy in {now.other} could not be deleted: {error}. Mend or "
            "unmount that disk, and run again."
        ) from None


def _clear_other(name: str) -> None:
    now, entry = placement.of(name), ledger.load(name)
    if not now.other:
        return
    is_separate = not (disks.is_same(now.other, now.folder) or disks.is_absent(now.other_disk))
    if is_separate:
        _spare_last_copy(name)
        _delete(name, now.other)
    if entry:
        if is_separate:
            _give_back(entry, now.other)
        # Whatever is put there from now on is the operator's.
        for listed in (entry.data, entry.data_modes, entry.found_as):
            listed.pop(now.other, None)
        entry.directories = [path for path in entry.directories if os.path.isdir(path)]
        ledger.save(entry)
    placement.save(name, Placement(now.folder, now.disk))


def _give_back(entry: Entry, folder: str) -> None:
    if os.path.isdir(folder) and (folder in entry.found_as or folder in entry.directories):
        user, group, mode = entry.found_as.get(folder) or (0, 0, stat.S_IMODE(os.stat(folder).st_mode))
        os.chown(folder, user, group)
        os.chmod(folder, mode)
    # These two are of the usual folder, which the program may have made or changed before it had a store.
    if os.path.isdir(folder) and folder in entry.data_modes:
        os.chmod(folder, entry.data_modes[folder])
    created = {*entry.directories, *(path for path, earlier in entry.data.items() if earlier is None)}
    for made in sorted((path for path in created if mounts.within(folder, path)), reverse=True):
        with contextlib.suppress(OSError):
            os.rmdir(made)


def release(entry: Entry, with_data: bool, deadline: Deadline) -> list[str]:
    """For a component that is being removed. Returns the errors that were tolerated."""
    name = entry.name
    if name not in KINDS or not (entry.folder or placement.recorded(name) or name == "etcd"):
        return []
    # The unit, which may be all that tells of the folder, is about to go.
    now = placement.of(name)
    placement.save(name, now)
    _clear_other(name)
    entry.data.pop(now.other, None)
    # An entry that was lost takes the usual folder for the program's, wherever the data is.
    if entry.salvaged and now.folder != KINDS[name].default:
        entry.data.pop(KINDS[name].default, None)
    tolerated = []
    if disks.is_absent(now.disk):
        entry.data.pop(now.folder, None)
        # The data would belong to the next user that gets this one's number.
        entry.accounts = []
        tolerated.append(f"{now.disk} is not mounted, so {name}'s data stays on that disk, in {now.folder}.")
    elif with_data:
        # The usual folder is emptied with the entry's other data.
        if now.folder not in entry.data:
            _delete(name, now.folder)
        _give_back(entry, now.folder)
    else:
        # The number of a user that is removed goes to the next one that is made.
        kept = [f"{now.folder}/{each}" for each in stores.own_names(name, now.folder)]
        if kept and entry.accounts:
            process.run(["chown", "--recursive", "--no-dereference", "0:0", *kept], deadline)
        _give_back(entry, now.folder)
    if with_data or not (tolerated or stores.own_names(name, now.folder)):
        placement.forget(name)
    return tolerated
