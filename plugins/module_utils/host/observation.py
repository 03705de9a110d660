"""What is really on the host, of the things that the ledger or a component names. Read-only."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..deadline import Deadline
from . import files, ledger, packages, staging, systemd
from .ledger import Entry
from .resources import Component
from .systemd import UnitState
from .unit_file import all_files


@dataclass(frozen=True)
class FileState:
    digest: str
    mode: int
    owner: int = 0


@dataclass(frozen=True)
class Observation:
    ledger: dict[str, Entry] = field(default_factory=dict)
    files: dict[str, FileState] = field(default_factory=dict)
    directories: list[str] = field(default_factory=list)
    units: dict[str, UnitState] = field(default_factory=dict)
    packages: list[str] = field(default_factory=list)
    staged: list[str] = field(default_factory=list)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Observation:
        return cls(
            ledger={name: Entry(**entry) for name, entry in record["ledger"].items()},
            files={path: FileState(**state) for path, state in record["files"].items()},
            directories=record["directories"],
            units={name: UnitState(**state) for name, state in record["units"].items()},
            packages=record["packages"],
            staged=record["staged"],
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
    more_paths: Iterable[str] = (),
) -> Observation:
    """Look at the given components, or else at all that the ledger has."""
    entries = ledger.load_all()
    wanted = components or []
    if components is not None:
        entries = {each.name: entries[each.name] for each in components if each.name in entries}
    known = {path: record for entry in entries.values() for path, record in entry.files.items()}
    paths = {*known, *more_paths, *(path for entry in entries.values() for path in entry.reads)}
    directories = {path for entry in entries.values() for path in entry.needs_directories}
    needed = {name for entry in entries.values() for name in entry.needs_packages}
    for component in wanted:
        paths.update(component.reads, (file.path for file in all_files(component)))
        paths.update(item.path for item in component.delivered)
        directories.update(component.directories)
        needed.update(component.packages)
    unit_names = {
        *units,
        *(entry.unit for entry in entries.values()),
        *(each.unit.name for each in wanted if each.unit),
    }
    return Observation(
        ledger=entries,
        files={path: file_state(path, known.get(path)) for path in sorted(paths) if os.path.isfile(path)},
        directories=sorted(path for path in directories if os.path.isdir(path)),
        units=systemd.states(sorted(unit_names - {""}), deadline),
        packages=sorted(needed & packages.installed(deadline)) if needed else [],
        staged=staging.waiting(),
    )


def file_state(path: str, recorded: dict[str, Any] | None) -> FileState:
    status = os.stat(path)
    digest = recorded["digest"] if recorded and recorded["stamp"] == files.stamp(path) else files.file_digest(path)
    return FileState(digest, stat.S_IMODE(status.st_mode), status.st_uid)
