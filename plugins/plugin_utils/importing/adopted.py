"""The inventory that describes an adopted cluster, and its files. What the operator has edited is never replaced."""

from __future__ import annotations

import hashlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from . import output

# The digest of each file as it was last written. Ansible passes over a hidden file in a folder of inventories.
RECORD = ".adopted.json"
# And over one with this ending.
BESIDE = ".orig"
COMMENTS = (
    "The cluster as `adopt` found it. Once you have edited this file, `adopt` does not replace it.",
    "Name it after your own inventory in every run, as in `-i hosts.yml -i adopted.yml`, or move its variables there.",
    "Its values take the place of your inventory's, so change them here: the versions too, for an upgrade.",
    "A flag without a value takes Slipway's own away. When you delete a host, remove it from here as well.",
)


def text_of(content: Any) -> str:
    return output.document(content, COMMENTS)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser()
        try:
            self._written = dict(json.loads((self.path / RECORD).read_bytes()))
        except (OSError, ValueError, TypeError):
            self._written = {}

    def _held(self, name: str) -> str | None:
        path = self.path / name
        return digest(path.read_bytes()) if path.is_file() else "" if os.path.lexists(path) else None

    def is_due(self, name: str, wanted: str) -> bool:
        """An edited file is the operator's answer to this very content, if that is what was last written."""
        held = self._held(name)
        if held is None or held == wanted:
            return held is None
        return wanted not in (self._written.get(name), self._held(name + BESIDE))

    def place_for(self, name: str) -> Path:
        is_edited = self._held(name) not in (None, self._written.get(name, False))
        return self.path / (name + BESIDE if is_edited else name)

    def put(self, name: str, content: bytes) -> Path:
        path = self.place_for(name)
        self._put(path, content)
        if path == self.path / name:
            self._written[name] = digest(content)
            self._put(self.path / RECORD, json.dumps(self._written, indent=1, sort_keys=True).encode())
        return path

    def _put(self, path: Path, content: bytes) -> None:
        """Any of them may hold a secret."""
        for folder in reversed(path.parents):
            if not folder.is_dir():
                folder.mkdir(mode=0o700)
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        try:
            with open(descriptor, "wb") as stream:
                stream.write(content)
            os.replace(draft, path)
        finally:
            Path(draft).unlink(missing_ok=True)
