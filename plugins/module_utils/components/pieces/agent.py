"""Installing one of the small programs in `agents` as a service."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import json
import re
import sys
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

from ...agents import api, packed, tls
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


def made_of_host_code(source: ModuleType, python: str, settings: Mapping[str, Any], instance: str) -> Agent:
    """For a program outside `agents`. It gets all of `module_utils` that it imports."""
    agent = Agent(packed, python, settings, (), instance)
    agent.files = (*agent.files, _packed(source, f"{LIBRARY}/{instance}/{packed.FILE}"))
    return agent


@functools.cache
def _packed(source: ModuleType, path: str) -> File:
    found = [source]
    for module in found:
        for origin, names in re.findall(r"(?m)^from (\.[\w.]*) import (\([^)]*\)|.*)", inspect.getsource(module)):
            package = importlib.util.resolve_name(origin, module.__name__.rpartition(".")[0])
            named = (sys.modules.get(f"{package}.{name}") or sys.modules[package] for name in re.findall(r"\w+", names))
            found += [each for each in dict.fromkeys(named) if each not in found]
    places = {each: packed.PACKAGE + each.__name__.rpartition(".module_utils")[2] for each in found}
    sources = {f"{place.replace('.', '/')}.py": inspect.getsource(each) for each, place in places.items()}
    sources[f"{packed.PACKAGE}/__main__.py"] = f"from {places[source]} import main\n\nmain()\n"
    return File(path, json.dumps(sources, indent=0, sort_keys=True) + "\n")


def _name(module: ModuleType) -> str:
    return module.__name__.rpartition(".")[2]


@functools.cache
def _source_file(folder: str, module: ModuleType) -> File:
    return File(f"{folder}/slipway_agent/{_name(module)}.py", inspect.getsource(module))
