"""What the internal modules do: call the function of `module_utils` that a step names."""

from __future__ import annotations

import dataclasses
import importlib
from typing import Any

from .entry import Call, run_module

# These travel beside `arguments`, so that Ansible keeps them out of its logs.
SECRET_OPTIONS = ("contents", "secrets", "token")
OPTIONS = {
    "function": {"type": "str", "required": True},
    "arguments": {"type": "dict", "default": {}},
    **{name: {"type": "str", "no_log": True} for name in SECRET_OPTIONS},
}


class Arguments(dict[str, Any]):
    """As with a module's options, one that is not given is None."""

    def __missing__(self, _name: str) -> None:
        return None


def name_of(thing: Any) -> str:
    """Of a function or a module of `module_utils`, for `find`."""
    path = f"{thing.__module__}:{thing.__name__}" if callable(thing) else thing.__name__
    return str(path).removeprefix(str(__package__))


def find(name: str) -> Any:
    """Only now, since a host compiles each file that it imports."""
    path, _colon, function = name.partition(":")
    module = importlib.import_module(path, __package__)
    return getattr(module, function) if function else module


def with_arguments(call: Call, arguments: dict[str, Any]) -> Call:
    return dataclasses.replace(call, params=Arguments({"state": "present", "from_plan": True, **arguments}))


def main() -> None:
    def work(call: Call) -> dict[str, Any]:
        arguments = {**call.params["arguments"], **{name: call.params[name] for name in SECRET_OPTIONS}}
        return dict(find(call.params["function"])(with_arguments(call, arguments)))

    run_module(OPTIONS, work)
