"""The variables that name a program's data folder."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils import data_folders
from . import values
from .values import Kind


def folder_of(program: str) -> Kind:
    def parse(value: Any) -> str:
        if str(value).strip().lower() in ("false", "no", "off"):
            return ""
        path = re.sub("/+", "/", str(value).strip()).rstrip("/") or "/"
        wish = data_folders.unmet(program, path)
        values.expect(not wish, wish)
        return path

    return Kind("path", parse)
