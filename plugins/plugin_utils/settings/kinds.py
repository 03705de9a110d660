"""How a variable is declared, and the kinds that many have."""

from __future__ import annotations

import copy
from dataclasses import field
from typing import Any

from . import values
from .values import Kind

TEXT = Kind("text", values.text)
SECRET = Kind("secret", values.secret)
PATH = Kind("path", values.text)
BOOLEAN = Kind("boolean", values.boolean)
NAME = Kind("DNS name", values.dns_name)
VERSION = Kind("version", values.version)
ADDRESS = Kind("address", values.address)
RANGES = Kind("ranges", values.networks)
IMAGE = Kind("image", values.image)
MAP = Kind("map", values.mapping)
DURATION = Kind("duration", values.duration)
COMMAND = Kind("command", values.command)
# Paths may hold spaces.
LINES = r"[,\n]"


def variable(default: Any, kind: Kind, description: str, fixed: bool = False, kept_by: tuple[str, ...] = ()) -> Any:
    """`fixed`: it cannot change once the cluster exists.

    `kept_by`: the components that remember its value, which then stays when the variable is unset. The value must be
    plain JSON data, and no secret.
    """
    metadata = {"kind": kind, "help": description, "fixed": fixed, "kept_by": kept_by}
    return field(default_factory=lambda: copy.copy(default), metadata=metadata)
