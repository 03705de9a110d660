"""The operator's files that a unit reads. They change behind its gate, and go back with it.

Such a file may be edited in place at any time, so the content that the unit was last healthy with is kept beforehand.
"""

from __future__ import annotations

import filecmp
import os
import shutil
import stat
from collections.abc import Collection, Iterable, Mapping
from urllib.parse import quote, unquote

from ..system import files
from . import ledger, staging
from .ledger import Entry

SOFTWARE = "software"
FILES = "files"
# The components that deliver the operator's files.
PROVIDERS = (SOFTWARE, FILES)
# The ledger entry of files that have left those, but that a unit still needs until its turn.
LINGERING = "software-in-use"
KEPT_DIR = f"{files.STATE_DIR}/loaded"
REJECTED_DIR = f"{files.STATE_DIR}/rejected"


class NamedFiles:
    def __init__(self, component_name: str) -> None:
        self._folder = f"{KEPT_DIR}/{component_name}"

    def kept(self) -> list[str]:
        return [unquote(name) for name in ledger.names_in(self._folder) or [] if not name.startswith(".")]

    def keep(self, paths: Iterable[str]) -> None:
        for path in operators(paths):
            if os.path.isfile(path) and not self._is_as_kept(path):
                files.preserve(os.path.realpath(path), self._copy(path))

    def keep_only(self, paths: Collection[str]) -> None:
        for path in set(self.kept()) - set(paths):
            files.remove(self._copy(path))

    def put_back(self) -> list[str]:
        """Says what it did. Nothing of the operator's is lost: what is replaced is set aside."""
        notes = []
        for path in (path for path in operators(self.kept()) if not self._is_as_kept(path)):
            note = f"{path} has its previous content again"
            if os.path.isfile(path):
                rejected = f"{REJECTED_DIR}/{quote(path, safe='')}"
                files.preserve(os.path.realpath(path), rejected)
                note += f"; the new one is in {rejected}"
                # The operator may have closed the file to others since it was kept.
                mode = os.stat(self._copy(path)).st_mode & (os.stat(path).st_mode | ~0o077)
                os.chmod(self._copy(path), stat.S_IMODE(mode))
            files.preserve(self._copy(path), os.path.realpath(path))
            if entry := _provider_of(path):
                _record(entry, path, files.file_digest(path))
            notes.append(f"{note}.")
        return notes

    def drop(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _is_as_kept(self, path: str) -> bool:
        return is_copy_of(self._copy(path), path)

    def _copy(self, path: str) -> str:
        return f"{self._folder}/{quote(path, safe='')}"


def is_copy_of(copy: str, path: str) -> bool:
    # It would remember its answers by size and time.
    filecmp.clear_cache()
    return os.path.isfile(copy) and os.path.isfile(path) and filecmp.cmp(copy, path, shallow=False)


def operators(paths: Iterable[str]) -> list[str]:
    """A flag may also name a file of another component, which is that one's to change."""
    listed = list(paths)
    entries = ledger.load_all().values() if listed else ()
    taken = {path for entry in entries if entry.name not in (*PROVIDERS, LINGERING) for path in entry.files}
    return [path for path in listed if path not in taken]


def _provider_of(path: str) -> Entry | None:
    return next((entry for name in PROVIDERS if (entry := ledger.load(name)) and path in entry.files), None)


def take(path: str) -> None:
    """Install what its provider has held back. The file stays the provider's."""
    staged = staging.path_for(path)
    status = os.stat(staged)
    if entry := _provider_of(path):
        _record(entry, path, staging.digest(path))
        files.place(staged, path, stat.S_IMODE(status.st_mode), (status.st_uid, status.st_gid))
    staging.discard(path)


def _record(entry: Entry, path: str, digest: str) -> None:
    entry.files[path] = {"digest": digest, "stamp": None}
    ledger.save(entry)


def hand_over(listed: Mapping[str, Collection[str]], held: Collection[str]) -> None:
    """Before each provider in `listed` changes to have just those files, of which some are `held` for their readers."""
    entries = ledger.load_all()
    owners = {name: entries.get(name) or Entry(name, settled=name == LINGERING) for name in (*PROVIDERS, LINGERING)}
    for name, paths in listed.items():
        for other in (each for each in owners.values() if each.name != name):
            _move(other, owners[name], other.files.keys() & set(paths))
        for path in filter(os.path.isfile, set(held).intersection(paths) - owners[name].files.keys()):
            ledger.keep_original(path)
            _record(owners[name], path, files.file_digest(path))
    for name, paths in listed.items():
        _move(owners[name], owners[LINGERING], (owners[name].files.keys() - set(paths)) & _in_use(entries.values()))


def _move(giver: Entry, taker: Entry, paths: Collection[str]) -> None:
    if paths:
        taker.files.update({path: giver.files.pop(path) for path in paths})
        ledger.save(taker)
        ledger.save(giver)


def remove_unused() -> Entry | None:
    """Of the lingering files. Returns their entry if that leaves it empty."""
    lingering = ledger.load(LINGERING)
    if lingering is None:
        return None
    entries = ledger.load_all()
    unused = lingering.files.keys() - _in_use(entries.values())
    # A run that was killed in a move leaves a file in both entries.
    gone = sorted(path for path in unused if not _provider_of(path))
    for path in gone:
        ledger.give_back(path)
    lingering.files = {path: record for path, record in lingering.files.items() if path not in unused}
    ledger.save(lingering)
    ledger.drop_originals(gone)
    return None if lingering.files else lingering


def _in_use(entries: Iterable[Entry]) -> set[str]:
    """With what an unfinished change may have to go back to."""
    return {path for entry in entries for path in (*entry.reads, *NamedFiles(entry.name).kept())}
