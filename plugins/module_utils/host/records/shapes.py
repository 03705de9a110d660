"""What each state file must look like. Valid JSON of another shape is damage too."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

NUMBER = (int, float)


@dataclass(frozen=True)
class Fields:
    required: dict[str, Any]
    optional: dict[str, Any] = field(default_factory=dict)
    closed: bool = False  # no others


def fits(value: Any, shape: Any) -> bool:
    """A shape is `Fields`, a type, a tuple of alternatives, a set of words, `[item]` or `{str: item}`."""
    if isinstance(shape, Fields):
        known = {**shape.optional, **shape.required}
        complete = isinstance(value, dict) and value.keys() >= shape.required.keys()
        return complete and all(fits(it, known[key]) if key in known else not shape.closed for key, it in value.items())
    if isinstance(shape, tuple):
        return any(fits(value, each) for each in shape)
    if isinstance(shape, set):
        return isinstance(value, str) and value in shape
    if isinstance(shape, list):
        return isinstance(value, list) and all(fits(each, shape[0]) for each in value)
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(fits(each, shape[str]) for each in value.values())
    return isinstance(value, shape)


NAMES = [str]
ENTRY = Fields(
    {
        **dict.fromkeys(("name", "version", "previous_version", "unit"), str),
        **dict.fromkeys(("reads", "bootstrap", "directories", "packages", "teardown", "afterwards"), NAMES),
        **dict.fromkeys(("needs_directories", "needs_packages"), NAMES),
        "files": {str: Fields({"digest": str, "stamp": (list, type(None))})},
        "data": {str: (NAMES, type(None))},
        "data_modes": {str: int},
        "sysctls": {str: str},
        "ports": [Fields({"number": int, "protocol": str})],
        "probes": [Fields({"kind": str})],
        "settled": bool,
    },
    {"salvaged": bool, "folder": str, "found_as": {str: [int]}, "accounts": NAMES},
    closed=True,
)
IDENTITY = Fields(
    {
        **dict.fromkeys(("id", "name", "node_name", "address"), str),
        "state": {"forming", "formed"},
        "roles": NAMES,
        "fixed": Fields({"slipway_service_cidr": str}),
        "manages_etcd": bool,
    },
    {
        "members": {str: Fields({"address": str, "roles": NAMES}, {"lost": int})},
        "kept": {str: str},
        "revision": int,
        "epoch": int,
        "exposed": [Fields({"host": str, "keys": {str: NAMES}})],
    },
)
ADOPTION = Fields(
    {"stage": {"moving", "moved", "committed"}, "reading": dict, "units": NAMES, "node_name": str, "address": str},
    {"etcd_owner": str},
)
HOLDER = Fields({"pid": int, **dict.fromkeys(("id", "operation", "user", "machine", "since", "space", "start"), str)})
LEASE = Fields({"holder": HOLDER, "expires": NUMBER, "released": bool})
HOOKS = Fields({"pending": [Fields({"type": str, "operation": str, "roles": NAMES})]})
ROTATION = Fields({"serial": int, "stage": str})
