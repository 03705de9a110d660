"""What is really on the host, of the things that the ledger or a component names. Read-only."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ... import flags
from ...data_folders import KINDS
from ...deadline import Deadline
from ..inspection import disks, lasting, stores
from ..records import placement
from ..system import accounts, files, packages, selinux, systemd, users
from ..system.systemd import UnitState
from . import ledger, staging
from .ledger import Entry
from .resources import Component
from .unit_file import all_files


@dataclass(frozen=True)
class FileState:
    digest: str
    mode: int
    # The ways to write its owner, if that is not root.
    owner: list[str] = field(default_factory=list)
    mislabelled: bool = False

    def has(self, mode: int, owner: str) -> bool:
        return self.mode == mode and (owner in self.owner if owner else not self.owner)


@dataclass(frozen=True)
class StoreState:
    folder: str
    is_recorded: bool = False
    # The disk that the folder is on, if the record does not have it yet.
    new_disk: str = ""
    # The other folder of a move that is not finished.
    other: str = ""
    lacks_user: bool = False
    # The disk that the folder needs, if that is not mounted.
    absent_disk: str = ""


@dataclass(frozen=True)
class Observation:
    ledger: dict[str, Entry] = field(default_factory=dict)
    files: dict[str, FileState] = field(default_factory=dict)
    directories: list[str] = field(default_factory=list)
    units: dict[str, UnitState] = field(default_factory=dict)
    packages: list[str] = field(default_factory=list)
    staged: list[str] = field(default_factory=list)
    # Component -> its settings that are in `lasting`.
    settings: dict[str, dict[str, str]] = field(default_factory=dict)
    # A configuration of the API server's -> the files that it names.
    references: dict[str, list[str]] = field(default_factory=dict)
    # Of the installed components that can have one.
    stores: dict[str, StoreState] = field(default_factory=dict)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Observation:
        return cls(
            ledger={name: Entry(**entry) for name, entry in record["ledger"].items()},
            files={path: FileState(**state) for path, state in record["files"].items()},
            directories=record["directories"],
            units={name: UnitState(**state) for name, state in record["units"].items()},
            packages=record["packages"],
            staged=record["staged"],
            settings=record["settings"],
            references=record["references"],
            stores={name: StoreState(**state) for name, state in record["stores"].items()},
        )

    def digest(self, path: str) -> str | None:
        return self.files[path].digest if path in self.files else None

    def intact(self, path: str) -> bool:
        """Whether Slipway put the file there, and it is still as it was then."""
        recorded = [entry.files[path]["digest"] for entry in self.ledger.values() if path in entry.files]
        return path in self.files and self.files[path].digest in recorded


def observe(
    deadline: Deadline,
    components: Sequence[Component] | None = None,
    units: Iterable[str] = (),
    more_paths: Sequence[str] = (),
) -> Observation:
    """Look at the given components, or else at all that the ledger has."""
    entries = ledger.load_all()
    wanted = components or []
    if components is not None:
        entries = {each.name: entries[each.name] for each in components if each.name in entries}
    known = {path: record for entry in entries.values() for path, record in entry.files.items()}
    paths = {*known, *more_paths, *(path for entry in entries.values() for path in entry.reads)}
    references = _references([*more_paths, *entries.get("kube-apiserver", Entry("")).reads])
    paths.update(*references.values())
    directories = {*more_paths, *(path for entry in entries.values() for path in entry.needs_directories)}
    needed = {name for entry in entries.values() for name in entry.needs_packages}
    for component in wanted:
        paths.update(component.reads, component.also_reads, (file.path for file in all_files(component)))
        paths.update(item.path for item in component.delivered)
        directories.update(component.directories)
        needed.update(component.packages)
    unit_names = {
        *units,
        *(entry.unit for entry in entries.values()),
        *(each.unit.name for each in wanted if each.unit),
    }
    found = {path: file_state(path, known.get(path)) for path in sorted(paths) if os.path.isfile(path)}
    states = systemd.states(sorted(unit_names - {""}), deadline)
    return Observation(
        ledger=entries,
        files=found,
        directories=sorted(path for path in directories if os.path.isdir(path)),
        units=states,
        packages=sorted(needed & packages.installed(deadline)) if needed else [],
        staged=staging.waiting(),
        settings={
            name: _in_effect(entry, states[entry.unit], found)
            for name, entry in entries.items()
            if name in lasting.NAMES and entry.unit
        },
        references=references,
        stores={name: _store(name) for name in entries if name in KINDS},
    )


def _store(name: str) -> StoreState:
    now = placement.of(name)
    disk = stores.disk_for(now.folder, now)
    is_recorded, lacks_user = placement.recorded(name) is not None, bool(users.lacking(KINDS[name].user))
    new, absent = disk * (disk != now.disk), disk * disks.is_absent(disk)
    return StoreState(now.folder, is_recorded, new, now.other, lacks_user, absent)


def _references(paths: list[str]) -> dict[str, list[str]]:
    return {path: named for path in paths if os.path.isfile(path) and (named := flags.referred(path, path))}


def _in_effect(entry: Entry, unit: UnitState, found: dict[str, FileState]) -> dict[str, str]:
    """A file counts if it is as Slipway wrote it, or as the unit loaded it. An edit that never ran does not."""

    def read(path: str) -> str:
        believed = unit.started.get(path) if unit.active else None, entry.files.get(path, {}).get("digest")
        return files.read_text(path) if path in found and found[path].digest in believed else ""

    return lasting.of(entry.name, read)


def file_state(path: str, recorded: dict[str, Any] | None) -> FileState:
    status = os.stat(path)
    digest = recorded["digest"] if recorded and recorded["stamp"] == files.stamp(path) else files.file_digest(path)
    owner = accounts.spellings(status.st_uid, status.st_gid)
    return FileState(digest, stat.S_IMODE(status.st_mode), owner, selinux.is_mislabelled(path))
