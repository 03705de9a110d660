"""The files in which a host keeps what Slipway knows of it: JSON with a format number."""

from __future__ import annotations

import json
import os
from typing import Any

from ..errors import SlipwayError
from . import files

FORMAT = 1


def load(path: str) -> dict[str, Any] | None:
    if not os.path.exists(path):
        return None
    try:
        state = json.loads(files.read_text(path))
        stored_format = state.pop("format")
    except (ValueError, KeyError, AttributeError, TypeError) as error:
        raise SlipwayError(f"{path} is damaged ({error}). Put back a copy of it.") from None
    if stored_format != FORMAT:
        raise SlipwayError(f"{path} has format {stored_format}, which needs a newer Slipway.")
    return dict(state)


def save(path: str, state: dict[str, Any]) -> None:
    files.write(path, json.dumps({"format": FORMAT, **state}, indent=1, sort_keys=True) + "\n", 0o600)
