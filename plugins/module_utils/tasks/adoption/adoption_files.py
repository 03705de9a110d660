"""Reading, for the controller, the files that an adopted cluster's flags name."""

from __future__ import annotations

import base64
import contextlib
import hashlib
from pathlib import Path
from typing import Any

from ...entry import Call
from ...errors import SlipwayError


def read(call: Call) -> dict[str, Any]:
    """Each file is at one of its `paths`: where it was, or where Slipway has put it since."""
    return {"changed": False, "contents": {file["name"]: _content(file) for file in call.params["files"]}}


def _content(file: dict[str, Any]) -> str:
    for path in file["paths"]:
        with contextlib.suppress(OSError):
            content = Path(path).read_bytes()
            if hashlib.sha256(content).hexdigest() == file["digest"]:
                return base64.b64encode(content).decode()
    raise SlipwayError(f"{file['paths'][0]} has changed since the host was read. Put it back, or run again.")
