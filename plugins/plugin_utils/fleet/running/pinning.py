"""A copy of a cluster's folder in which every relative path still leads where it did."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from ..sources import trees


def pin(folder: Path, root: Path) -> Path:
    """The copy has the folder's own path below `root`, amid links to all that surrounds the folder, for `../`."""
    return pin_all([folder], root)[0]


def pin_all(folders: Sequence[Path], root: Path) -> list[Path]:
    """For one or more folders that lie side by side."""
    copies = [root / folder.relative_to(folder.anchor) for folder in folders]
    for folder, pinned in zip(folders, copies, strict=True):
        pinned.mkdir(parents=True)
        trees.copy(folder, pinned)
        _complete(folder, pinned)
    for real, mirror in zip(folders[0].parents, copies[0].parents, strict=False):
        with contextlib.suppress(PermissionError):  # a folder may let one through but not list itself
            for name in set(os.listdir(real)) - set(os.listdir(mirror)):
                (mirror / name).symlink_to(real / name)
    return copies


def _complete(folder: Path, pinned: Path) -> None:
    """Adds what is no part of the version. Hidden folders, such as `.git`, can be huge and are only linked."""
    for entry in os.scandir(folder):
        copy = pinned / entry.name
        if trees.counts(entry.name):
            if entry.is_dir():
                copy.mkdir(exist_ok=True)
                _complete(Path(entry.path), copy)
        elif entry.is_file():
            # Another user's editor may have left it, or be removing it.
            with contextlib.suppress(FileNotFoundError, PermissionError):
                shutil.copy(entry.path, copy)
        else:
            copy.symlink_to(entry.path)
