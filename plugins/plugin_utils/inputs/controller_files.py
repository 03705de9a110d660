"""Finding the operator's files on the controller."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path


class Locator:
    """A relative path counts from the first of the folders that has it, or else from the current one."""

    def __init__(self, folders: Iterable[str | None]) -> None:
        self._folders = [Path(folder) for folder in folders if folder]

    def __call__(self, name: str) -> Path:
        path = Path(os.path.expanduser(name))
        found = next((folder / path for folder in self._folders if (folder / path).exists()), path)
        return Path(os.path.abspath(found))
