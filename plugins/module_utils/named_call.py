"""What the module `step` does: call the function that a step names."""

from __future__ import annotations

import dataclasses
import gc
import importlib
import os
import syslog
from typing import Any

from .deadline import Deadline
from .entry import Call, outcome

# No result repeats the value of these arguments.
SECRET_OPTIONS = ("contents", "secrets", "token", "objects", "order")


class Arguments(dict[str, Any]):
    """As with a module's options, one that is not given is None."""

    def __missing__(self, _name: str) -> None:
        return None


def name_of(thing: Any) -> str:
    """Of a function or a module, for `find`."""
    path = f"{thing.__module__}:{thing.__name__}" if callable(thing) else thing.__name__
    return str(path).removeprefix(str(__package__))


def find(name: str) -> Any:
    """Only now, since a call loads no more than it needs."""
    path, _colon, function = name.partition(":")
    module = importlib.import_module(path, __package__)
    return getattr(module, function) if function else module


def with_arguments(call: Call, arguments: dict[str, Any]) -> Call:
    return dataclasses.replace(call, params=Arguments({"state": "present", "from_plan": True, **arguments}))


def answer(request: dict[str, Any], is_logged: bool) -> dict[str, Any]:
    if is_logged:
        syslog.openlog("ansible-slipway.k8s.step")
        syslog.syslog(f"Invoked with function={request['function']}")
    # The login user's home may be on NFS, where root has no rights.
    if not os.access(".", os.R_OK | os.X_OK):
        os.chdir("/")
    # Imports make many objects and no garbage.
    gc.disable()
    function = find(request["function"])
    gc.freeze()
    gc.enable()
    call = Call({}, request["check"], request["diff"], Deadline(request["timeout"], request["patient"]))
    try:
        result = {"changed": False, **outcome(function, with_arguments(call, request["arguments"]))}
    except Exception as error:
        import traceback

        result = {"failed": True, "msg": f"Module failed: {error!s}", "exception": traceback.format_exc()}
    for secret in map(request["arguments"].get, SECRET_OPTIONS):
        result = _without(result, secret) if secret and isinstance(secret, str) else result
    return result


def _without(value: Any, secret: str) -> Any:
    if isinstance(value, dict):
        return {name: _without(each, secret) for name, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_without(each, secret) for each in value]
    return value.replace(secret, "********") if isinstance(value, str) else value
