"""Where binaries and credentials wait until their component's turn, so that they change behind its gate."""

from __future__ import annotations

import os
from urllib.parse import quote, unquote

from . import files

STAGING_DIR = f"{files.STATE_DIR}/staged"


def path_for(destination: str) -> str:
    return f"{STAGING_DIR}/{quote(destination, safe='')}"


def waiting() -> list[str]:
    names = os.listdir(STAGING_DIR) if os.path.isdir(STAGING_DIR) else []
    return sorted(unquote(name) for name in names if not name.startswith("."))


def discard(destination: str) -> None:
    files.remove(path_for(destination))
