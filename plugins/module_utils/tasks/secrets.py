"""The `secrets` module's work."""

from __future__ import annotations

from typing import Any

from ..entry import Call
from ..errors import SlipwayError
from ..host import files


def read_secrets(call: Call) -> dict[str, Any]:
    contents = {path: files.read_text(path) for path in call.params["paths"]}
    if missing := [path for path, content in contents.items() if not content]:
        raise SlipwayError(f"{', '.join(missing)}: missing or empty.")
    return {"changed": False, "contents": contents}
