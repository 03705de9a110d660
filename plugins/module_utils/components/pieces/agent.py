"""Installing one of the small programs in `agents` as a service."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import os
import re
import sys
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
        modules = _placed((*imports, source))
        folder = f"{LIBRARY}/{instance or modules[source]}"
        config = f"{folder}/settings.json"
        self.files = (
            # Python runs a folder that has a __main__.py, with that folder on its path.
            File(f"{folder}/__main__.py", f"from slipway_agent.{modules[source]} import main\n\nmain()\n"),
            *(_source_file(folder, name, each) for each, name in modules.items()),
            File(config, parts.document(settings)),
        )
        self.command = [python or lasting_python(), "-I", "-S", "-B", "-u", folder, config]


@functools.cache
def imported_by(source: ModuleType) -> tuple[ModuleType, ...]:
    """All of the collection's that it needs, for a program that is made of the hosts' own code."""
    found = [source]
    for module in found:
        for origin, names in re.findall(r"(?m)^from (\.[\w.]*) import (\([^)]*\)|.*)", inspect.getsource(module)):
            package = importlib.util.resolve_name(origin, module.__name__.rpartition(".")[0])
            named = (sys.modules.get(f"{package}.{name}") or sys.modules[package] for name in re.findall(r"\w+", names))
            found += [each for each in dict.fromkeys(named) if each not in found]
    return tuple(sorted(found[1:], key=lambda each: each.__name__))


@functools.cache
def _placed(modules: tuple[ModuleType, ...]) -> dict[ModuleType, str]:
    """The name of each below the package that holds them all."""
    depth = len(os.path.commonpath(["/".join(each.__name__.split(".")[:-1]) for each in modules]).split("/"))
    return {each: ".".join(each.__name__.split(".")[depth:]) for each in modules}


@functools.cache
def _source_file(folder: str, name: str, module: ModuleType) -> File:
    return File(f"{folder}/slipway_agent/{name.replace('.', '/')}.py", inspect.getsource(module))
