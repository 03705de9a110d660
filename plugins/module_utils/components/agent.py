"""Installing one of the small programs in `agents` as a service."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from ..agents import api
from ..host.resources import File
from . import parts

LIBRARY = "/usr/local/lib/slipway"


class Agent:
    def __init__(self, source: ModuleType, python: str, settings: Mapping[str, Any]) -> None:
        name = source.__name__.rpartition(".")[2]
        folder = f"{LIBRARY}/{name}"
        config = f"{folder}/settings.json"
        self.files = (
            # Python runs a folder that has a __main__.py, with that folder on its path.
            File(f"{folder}/__main__.py", f"from slipway_agent.{name} import main\n\nmain()\n"),
            File(f"{folder}/slipway_agent/api.py", _text(api)),
            File(f"{folder}/slipway_agent/{name}.py", _text(source)),
            File(config, parts.document(settings)),
        )
        self.command = [python, "-I", "-S", "-B", "-u", folder, config]


@functools.cache
def _text(module: ModuleType) -> str:
    return inspect.getsource(module)
