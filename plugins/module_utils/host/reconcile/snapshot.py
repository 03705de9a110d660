"""A component's last healthy state, kept on disk until its successor has passed the gate.

On disk, so that the run after a killed one can still go back.
"""

from __future__ import annotations

import dataclasses
import os
import shutil
from urllib.parse import quote

from ...layout import BIN_DIR
from ..records import state
from ..system import files
from . import ledger
from .ledger import Entry
from .named_files import is_copy_of


class Snapshot:
    def __init__(self, component_name: str) -> None:
        self._name = component_name
        self._folder = f"{files.STATE_DIR}/previous/{component_name}"
        self._index = f"{self._folder}/index.json"

    def exists(self) -> bool:
        return state.load(self._index) is not None

    def folder(self) -> str:
        """Where the data was then."""
        return str((state.load(self._index) or {}).get("folder", ""))

    def take(self, entry: Entry | None, about_to_change: list[str]) -> None:
        """Keep the files that are about to change. A component that was never healthy has nothing to go back to."""
        if entry and entry.settled:
            self.drop()
            state.save(self._index, dataclasses.asdict(entry))
        previous = state.load(self._index)
        for path in about_to_change:
            if previous and path in previous["files"] and os.path.isfile(path) and not os.path.exists(self._copy(path)):
                files.preserve(path, self._copy(path))

    def adopt_programs(self, current: Entry) -> None:
        """Go back to the previous settings, but with the programs that are there now."""
        previous = Entry(**(state.load(self._index) or {}))
        programs = {path: each for path, each in current.files.items() if os.path.dirname(path) == BIN_DIR}
        for path in programs:
            files.remove(self._copy(path))
        adopted = dataclasses.replace(previous, version=current.version, files={**previous.files, **programs})
        state.save(self._index, dataclasses.asdict(adopted))

    def restore(self) -> bool:
        """Whether any file had been replaced. The others are not written, so that a full disk is no obstacle."""
        previous = Entry(**(state.load(self._index) or {}))
        current = ledger.load(self._name) or previous
        added = [path for path in current.files if path not in previous.files]
        replaced = [path for path in previous.files if self._was_replaced(path)]
        differs = bool(replaced) or any(map(os.path.lexists, added))
        for path in added:
            ledger.give_back(path)
        for path in previous.files:
            if path not in current.files:
                ledger.keep_original(path)
            if path in replaced:
                files.preserve(self._copy(path), path)
        # Packages, folders and users stay, so they must stay listed.
        staying = {name: getattr(current, name) for name in ("packages", "directories", "found_as", "accounts")}
        ledger.save(dataclasses.replace(previous, **staying))
        ledger.drop_originals(added)
        self.drop()
        return differs

    def _was_replaced(self, path: str) -> bool:
        return os.path.exists(self._copy(path)) and not is_copy_of(self._copy(path), path)

    def drop(self) -> None:
        files.remove(self._index)
        shutil.rmtree(self._folder, ignore_errors=True)

    def _copy(self, path: str) -> str:
        return f"{self._folder}/{quote(path, safe='')}"
