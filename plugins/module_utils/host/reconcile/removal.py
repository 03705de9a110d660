"""Taking a component off the host, by its ledger entry alone."""

from __future__ import annotations

import contextlib
import os

from ...deadline import Deadline
from ..system import files, kernel, mounts, packages, process, systemd, users
from . import ledger, moving, staging, start_record
from .ledger import Entry
from .named_files import NamedFiles
from .snapshot import Snapshot


def describe(entry: Entry) -> list[str]:
    return [
        *([f"stop {entry.unit}"] if entry.unit else []),
        *(f"remove {path}" for path in entry.files),
        *(f"remove package {name}" for name in entry.packages),
        *(f"remove the user {name}" for name in entry.accounts if not name.startswith(users.GROUP)),
    ]


def remove(entry: Entry, deadline: Deadline, with_data: bool = False) -> list[str]:
    """Returns the errors that were tolerated."""
    if entry.unit:
        systemd.retire(entry.unit, deadline)
        start_record.forget(entry.unit)
    tolerated = _undo(entry.name, entry.teardown, deadline)
    tolerated += moving.release(entry, with_data, deadline)
    if with_data:
        _remove_data(entry)
    tolerated += users.remove(entry.accounts, deadline)
    kernel.restore(entry.sysctls)
    for path in entry.files:
        ledger.give_back(path)
        staging.discard(path)
    for path in entry.bootstrap:
        files.remove(path)
    if entry.unit:
        systemd.reload(deadline)
    tolerated += _undo(entry.name, entry.afterwards, deadline)
    others = [other for other in ledger.load_all().values() if other.name != entry.name]
    heir = next((other for other in others if set(other.needs_packages) & set(entry.packages)), None)
    if heir:
        heir.packages = sorted({*heir.packages, *entry.packages})
        ledger.save(heir)
    else:
        try:
            tolerated += filter(None, [packages.remove(entry.packages, deadline)])
        except packages.Unremovable as error:
            tolerated.append(str(error))
    _remove_directories(entry, others)
    Snapshot(entry.name).drop()
    NamedFiles(entry.name).drop()
    ledger.forget(entry.name)
    ledger.drop_originals(list(entry.files))
    return tolerated


def _undo(name: str, command: list[str], deadline: Deadline) -> list[str]:
    if not command:
        return []
    try:
        finished = process.attempt(command, deadline)
        complaint = finished.output[-600:] if finished.status else None
    except FileNotFoundError as error:
        complaint = str(error)
    return [] if complaint is None else [f"{name} could not undo its work: {complaint}"]


def _remove_data(entry: Entry) -> None:
    for directory, earlier in entry.data.items():
        if earlier is None:
            mounts.remove_directory(directory)
        else:
            mounts.empty_directory(directory, keep=earlier)
    for directory, mode in entry.data_modes.items():
        with contextlib.suppress(FileNotFoundError):
            os.chmod(directory, mode)


def _remove_directories(entry: Entry, others: list[Entry]) -> None:
    """Only empty ones. A folder that another component still uses becomes that one's to remove."""
    for directory in sorted(entry.directories, reverse=True):
        with contextlib.suppress(OSError):
            os.rmdir(directory)
        heir = next((other for other in others if any(path.startswith(directory + "/") for path in other.files)), None)
        if heir and directory not in heir.directories:
            heir.directories.append(directory)
            ledger.save(heir)
