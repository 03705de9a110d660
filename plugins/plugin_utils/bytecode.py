"""Has Python keep the collection's code compiled, as it does for any package.

Ansible's loader compiles each file of a collection in every run, which for Slipway takes over a second.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec

PLUGINS = __name__.rpartition(".plugin_utils.")[0]
PACKAGES = tuple(f"{PLUGINS}.{name}." for name in ("plugin_utils", "module_utils", "modules"))


class _Finder:
    """Only of files. Folders stay with Ansible, which also reads through them what it sends to hosts."""

    def find_spec(self, name: str, folders: Sequence[str] | None, _target: object = None) -> ModuleSpec | None:
        if not (folders and name.startswith(PACKAGES)):
            return None
        path = os.path.join(folders[0], f"{name.rpartition('.')[2]}.py")
        return importlib.util.spec_from_file_location(name, path) if os.path.isfile(path) else None


def keep() -> None:
    sys.meta_path.insert(0, _Finder())
