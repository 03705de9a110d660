"""The mark of a node that has changed since a pod last proved it. On disk, so that any later run can see it."""

from __future__ import annotations

import os

from . import files

PATH = f"{files.STATE_DIR}/unproved"


def is_marked() -> bool:
    return os.path.exists(PATH)


def mark() -> None:
    files.write(PATH, "", 0o600)


def clear() -> None:
    files.remove(PATH)
