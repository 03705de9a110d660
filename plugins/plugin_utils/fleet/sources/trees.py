"""The content of a folder: its digest, and a copy of just what the digest covers."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from ....module_utils.errors import SlipwayError

DIGEST_LENGTH = 20


def digest(folder: Path, also: Iterable[str] = (), without: Collection[str] = ()) -> str:
    return digest_of(files(folder), also, without)


def files(folder: Path) -> dict[str, os.DirEntry[str]]:
    """Those that count, by their path within the folder."""
    return dict(_files(str(folder)))


def digest_of(found: Mapping[str, os.DirEntry[str]], also: Iterable[str], without: Collection[str]) -> str:
    # As JSON, so that no two different lists run together into the same bytes.
    parts: list[object] = [*also]
    for name, entry in found.items():
        if name not in without:
            with open(entry.path, "rb") as file:
                parts.append([name, entry.stat().st_mode & 0o100, hashlib.file_digest(file, "sha256").hexdigest()])
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:DIGEST_LENGTH]


def copy(folder: Path, destination: Path) -> None:
    for name, entry in _files(str(folder)):
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(entry.path, destination / name)


def counts(name: str) -> bool:
    """Hidden files and the leavings of editors and Python do not."""
    return not (name.startswith(".") or name.endswith("~") or name == "__pycache__")


def refuse_dangling(path: Path, shown: str) -> None:
    if os.path.islink(path) and not os.path.exists(path):
        raise SlipwayError(f"{shown} is a link to nothing: {os.readlink(path)} cannot be found.")


def _files(folder: str, prefix: str = "", above: tuple[object, ...] = ()) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Links are followed, as Ansible does."""
    found = os.stat(folder)
    identity = found.st_dev, found.st_ino
    if identity in above:
        raise SlipwayError(f"{folder} is a link to a folder that contains it.")
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if not counts(entry.name):
            continue
        if entry.is_symlink():
            refuse_dangling(Path(entry), entry.path)
        if entry.is_dir():
            yield from _files(entry.path, f"{prefix}{entry.name}/", (*above, identity))
        elif entry.is_file():
            yield prefix + entry.name, entry
