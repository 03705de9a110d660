"""Where binaries and credentials wait until their component's turn, so that they change behind its gate."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from urllib.parse import quote, unquote

from ..system import files

STAGING_DIR = f"{files.STATE_DIR}/staged"


def path_for(destination: str) -> str:
    return f"{STAGING_DIR}/{quote(destination, safe='')}"


def waiting() -> list[str]:
    names = os.listdir(STAGING_DIR) if os.path.isdir(STAGING_DIR) else []
    return sorted(unquote(name) for name in names if not name.startswith("."))


@contextlib.contextmanager
def arriving() -> Iterator[str]:
    """The path at which a file is put together until it is accepted."""
    files.make_directory(STAGING_DIR, 0o700)
    with files.drafting(f"{STAGING_DIR}/arriving") as draft:
        yield draft


def accept(draft: str, destination: str, checked_digest: str) -> None:
    os.replace(draft, path_for(destination))
    with open(_memo(destination), "w") as memo:
        memo.write(f"{files.stamp(path_for(destination))} {checked_digest}")


def digest(destination: str) -> str:
    """A program is hashed once, as it arrives."""
    stamp, _, known = files.read_text(_memo(destination)).rpartition(" ")
    unchanged = stamp == str(files.stamp(path_for(destination))) and len(known) == 64
    return known if unchanged else files.file_digest(path_for(destination))


def discard(destination: str) -> None:
    files.remove(path_for(destination))
    files.remove(_memo(destination))


def _memo(destination: str) -> str:
    return f"{STAGING_DIR}/.{quote(destination, safe='')}.sha256"
