"""Starts a program whose many modules lie in one file, since every file costs each survey and each plan."""

from __future__ import annotations

import importlib.abc
import importlib.util
import json
import runpy
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

# Beside the settings. It has the source of each module by its path.
FILE = "code.json"
PACKAGE = "slipway_code"


class Sources(importlib.abc.SourceLoader):
    def __init__(self, sources: dict[str, str]) -> None:
        folders = {str(folder) for path in sources for folder in Path(path).parents}
        self._sources = {**{f"{folder}/__init__.py": "" for folder in folders}, **sources}

    def find_spec(self, fullname: str, _path: Any, _target: Any = None) -> ModuleSpec | None:
        return importlib.util.spec_from_loader(fullname, self) if self.get_filename(fullname) else None

    def get_filename(self, fullname: str) -> str:
        stem = fullname.replace(".", "/")
        return next((path for path in (f"{stem}.py", f"{stem}/__init__.py") if path in self._sources), "")

    def get_data(self, path: str) -> bytes:
        return self._sources[path].encode()


def main() -> None:
    sys.meta_path.append(Sources(json.loads(Path(sys.argv[1]).with_name(FILE).read_text())))
    runpy.run_module(PACKAGE)
