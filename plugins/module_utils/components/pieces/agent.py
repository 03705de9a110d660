"""Installing one of the small programs in `agents` as a service."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

from ...agents import api, tls
from ...host.reconcile.resources import File
from ...host.system.process import lasting_python
from . import parts

LIBRARY = "/usr/local/lib/slipway"


class Agent:
    def __init__(
        self,
        source: ModuleType,
        python: str,
        settings: Mapping[str, Any],
        imports: Sequence[ModuleType] = (api, tls),
        instance: str = "",
    ) -> None:
        name = _name(source)
        folder = f"{LIBRARY}/{instance or name}"
        config = f"{folder}/settings.json"
        self.files = (
            # Python runs a folder that has a __main__.py, with that folder on its path.
            File(f"{folder}/__main__.py", f"from slipway_agent.{name} import main\n\nmain()\n"),
            *(_source_file(folder, each) for each in (*imports, source)),
            File(config, parts.document(settings)),
        )
        self.command = [python or lasting_python(), "-I", "-S", "-B", "-u", folder, config]


def _name(module: ModuleType) -> str:
    return module.__name__.rpartition(".")[2]


@functools.cache
def _source_file(folder: str, module: ModuleType) -> File:
    return File(f"{folder}/slipway_agent/{_name(module)}.py", inspect.getsource(module))
