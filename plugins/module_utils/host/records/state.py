"""The files in which a host keeps what Slipway knows of it: JSON with a format number.

What nothing else could tell is written twice. A file that is damaged, and has no sound copy, counts as missing.
"""

from __future__ import annotations

import glob
import json
from fnmatch import fnmatch
from typing import Any

from ...errors import SlipwayError
from ..system import files
from . import shapes

FORMAT = 1
LEDGER = "ledger/*.json"
# By their place in the state folder.
SHAPES = {
    "adoption.json": shapes.ADOPTION,
    "cluster.json": shapes.IDENTITY,
    "hooks.json": shapes.HOOKS,
    "lease.json": shapes.LEASE,
    LEDGER: shapes.ENTRY,
    "previous/*/index.json": shapes.ENTRY,
}
COPIED = ("adoption.json", "cluster.json", "hooks.json", LEDGER)
COPIES = "copies"


def load(path: str, shape: shapes.Fields | None = None) -> dict[str, Any] | None:
    """`shape` is for a file outside the state folder."""
    shape = shape or _shape_of(path)
    found, copy = _read(path, shape), _copy_of(path)
    return _read(copy, shape) if found is None and copy else found


def save(path: str, state: dict[str, Any]) -> None:
    text = json.dumps({"format": FORMAT, **state}, indent=1, sort_keys=True) + "\n"
    # The copy first, so that it is never the older of the two.
    for target in filter(None, (_copy_of(path), path)):
        files.write(target, text, 0o600)


def remove(path: str) -> None:
    for target in filter(None, (_copy_of(path), path)):
        files.remove(target)


def matching(pattern: str) -> list[str]:
    """Also the files of which only the copy is left."""
    root, copies = files.STATE_DIR, f"{files.STATE_DIR}/{COPIES}"
    copied = (root + path.removeprefix(copies) for path in glob.glob(_copy_of(pattern)))
    return sorted({*glob.glob(pattern), *copied})


def damaged() -> dict[str, bool]:
    """Path -> whether its copy makes up for it."""
    paths = (path for pattern in SHAPES for path in matching(f"{files.STATE_DIR}/{pattern}"))
    return {path: load(path) is not None for path in paths if _read(path, _shape_of(path)) is None}


def uncopied() -> list[str]:
    """Sound files without a sound copy."""
    paths = (path for pattern in COPIED for path in glob.glob(f"{files.STATE_DIR}/{pattern}"))
    return [path for path in paths if _read(_copy_of(path), _shape_of(path)) is None and load(path)]


def mend() -> None:
    """A ledger entry without a copy stays, as the sign that its component is to be salvaged."""
    for path in [*damaged(), *uncopied()]:
        if sound := load(path):
            save(path, sound)
        elif not fnmatch(_place(path), LEDGER):
            remove(path)


def _read(path: str, shape: shapes.Fields) -> dict[str, Any] | None:
    try:
        state = json.loads(files.read_text(path))
    except PermissionError:
        raise
    except (OSError, ValueError):
        return None
    stored_format = state.pop("format", None) if isinstance(state, dict) else None
    if isinstance(stored_format, int) and stored_format > FORMAT:
        raise SlipwayError(f"{path} has format {stored_format}, which needs a newer Slipway.")
    return state if stored_format == FORMAT and shapes.fits(state, shape) else None


def _place(path: str) -> str:
    return path.removeprefix(f"{files.STATE_DIR}/")


def _shape_of(path: str) -> shapes.Fields:
    return next((shape for pattern, shape in SHAPES.items() if fnmatch(_place(path), pattern)), shapes.Fields({}))


def _copy_of(path: str) -> str:
    is_copied = any(fnmatch(_place(path), pattern) for pattern in COPIED)
    return f"{files.STATE_DIR}/{COPIES}/{_place(path)}" if is_copied else ""
