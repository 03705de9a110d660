"""The dataclasses of the status folder as JSON, by the types of their fields."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Collection
from datetime import datetime
from enum import Enum
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

_fields_of = functools.cache(get_type_hints)


def to_json(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {name: to_json(item) for name, item in vars(value).items()}
    if isinstance(value, tuple):
        return [to_json(item) for item in value]
    return value.isoformat() if isinstance(value, datetime) else value


def from_json(stored: Any, kind: Any, optional: Collection[str] = ()) -> Any:
    """Raises KeyError, TypeError or ValueError for what `to_json` cannot have made. `optional` fields may be absent."""
    if type(stored) in (kind, get_origin(kind)):
        return stored
    if isinstance(kind, UnionType):  # only `X | None`
        return None if stored is None else from_json(stored, get_args(kind)[0])
    if kind is datetime:
        moment = datetime.fromisoformat(stored)
        return moment if moment.tzinfo else moment.astimezone()
    if get_origin(kind) is tuple and isinstance(stored, list):
        return tuple(from_json(item, get_args(kind)[0]) for item in stored)
    if isinstance(kind, type) and issubclass(kind, Enum):
        return kind(stored)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        fields = (each for each in _fields_of(kind).items() if each[0] not in optional or each[0] in stored)
        return kind(**{name: from_json(stored[name], own) for name, own in fields})
    raise TypeError(kind)
