"""What Slipway put on this host: one file for each component, written before the change it describes."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

from ..records import identity, salvage, state
from ..system import files

LEDGER_DIR = f"{files.STATE_DIR}/ledger"
ORIGINALS_DIR = f"{files.STATE_DIR}/originals"


@dataclass
class Entry:
    name: str
    version: str = ""
    # The version that last was healthy, until this one has been.
    previous_version: str = ""
    # Path -> {"digest", "stamp"}.
    files: dict[str, dict[str, Any]] = field(default_factory=dict)
    reads: list[str] = field(default_factory=list)
    bootstrap: list[str] = field(default_factory=list)
    # `directories` and `packages` hold only those that were not there before.
    directories: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    # Folder that the program fills -> the names in it beforehand, or None if it was not there.
    data: dict[str, list[str] | None] = field(default_factory=dict)
    # Those of them that were there -> their mode beforehand.
    data_modes: dict[str, int] = field(default_factory=dict)
    # Kernel setting -> its value beforehand.
    sysctls: dict[str, str] = field(default_factory=dict)
    needs_directories: list[str] = field(default_factory=list)
    needs_packages: list[str] = field(default_factory=list)
    unit: str = ""
    ports: list[dict[str, Any]] = field(default_factory=list)
    probes: list[dict[str, Any]] = field(default_factory=list)
    teardown: list[str] = field(default_factory=list)
    afterwards: list[str] = field(default_factory=list)
    # False from the start of a change until the component has been healthy with it.
    settled: bool = False
    # The entry was lost, and this is what the host showed. The files that it lacks are ours too, not the operator's.
    salvaged: bool = False
    # That of its store.
    folder: str = ""
    # A store's folder that was there -> its owner, group and mode beforehand.
    found_as: dict[str, list[int]] = field(default_factory=dict)
    # The users and groups that were not there before.
    accounts: list[str] = field(default_factory=list)


def load(name: str) -> Entry | None:
    stored = state.load(_path(name))
    if stored is not None and stored["name"] == name:
        return Entry(**stored)
    is_lost = os.path.exists(_path(name)) or (salvage.is_installed(name) and not _has_operators_keys(name))
    return Entry(**salvage.entry_of(name)) if is_lost else None


def _has_operators_keys(name: str) -> bool:
    """A kubelet on record, on a host of no cluster, is from a playbook of the operator's, which brings its own CA."""
    return name == "trust" and identity.load() is None and state.load(_path("kubelet")) is not None


def load_all() -> dict[str, Entry]:
    listed = (os.path.basename(path).removesuffix(".json") for path in state.matching(_path("*")))
    names = sorted({*listed, *salvage.UNITS, *salvage.COMPANIONS})
    return {name: entry for name in names if (entry := load(name))}


def save(entry: Entry) -> None:
    state.save(_path(entry.name), dataclasses.asdict(entry))


def mend() -> None:
    """Write again what is damaged, of the ledger and of the other state files."""
    state.mend()
    for entry in load_all().values():
        if entry.salvaged:
            save(entry)


def claim(name: str, unit: str, data: dict[str, list[str] | None]) -> None:
    """For data that is written before its component is installed, should the run end in between."""
    if load(name) is None:
        save(Entry(name, unit=unit, data=data))


def names_in(directory: str) -> list[str] | None:
    return sorted(os.listdir(directory)) if os.path.isdir(directory) else None


def modes_of(directories: Iterable[str]) -> dict[str, int]:
    return {path: os.stat(path).st_mode & 0o7777 for path in directories if os.path.isdir(path)}


def forget(name: str) -> None:
    state.remove(_path(name))


def keep_original(path: str) -> None:
    """Set aside the operator's file before it is first replaced."""
    if os.path.lexists(path) and not os.path.lexists(original(path)):
        files.preserve(path, original(path))


def give_back(path: str) -> None:
    """Remove our file, and return the operator's if there was one."""
    if os.path.lexists(original(path)):
        files.preserve(original(path), path)
    else:
        files.remove(path)


def drop_originals(paths: list[str]) -> None:
    """Only once the ledger no longer lists the paths: a repeated `give_back` would otherwise delete them."""
    for path in paths:
        files.remove(original(path))


def replaced() -> list[str]:
    """The operator's files that are still set aside."""
    return [unquote(name) for name in names_in(ORIGINALS_DIR) or [] if not name.startswith(".")]


def _path(name: str) -> str:
    return f"{LEDGER_DIR}/{name}.json"


def original(path: str) -> str:
    return f"{ORIGINALS_DIR}/{quote(path, safe='')}"
