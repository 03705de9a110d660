"""Reading keys for the controller."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..entry import Call
from ..errors import SlipwayError


def read_secrets(call: Call) -> dict[str, Any]:
    contents = {path: exactly(path) for path in call.params["paths"]}
    if missing := [path for path, content in contents.items() if not content]:
        raise SlipwayError(f"{', '.join(missing)}: missing or empty.")
    return {"changed": False, "contents": contents}


def exactly(path: str) -> str:
    """With its line ends, so that a copy has the same digest."""
    return Path(path).read_bytes().decode(errors="replace") if Path(path).is_file() else ""
