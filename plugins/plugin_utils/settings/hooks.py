"""The entries of `slipway_hooks`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from . import values
from .roles import GROUPS, role_named

TYPES = ("cluster-prehook", "prehook", "posthook", "cluster-posthook")
OPERATIONS = ("deploy", "join", "delete", "cleanup", "upgrade", "convert", "revert")
DEFAULT_SECONDS = 30.0
# eggo's schedule -> the type, the operations, and what eggo calls them all in EGGO_OPERATOR.
SCHEDULES = {
    "prejoin": ("prehook", ("deploy", "join"), "join"),
    "postjoin": ("posthook", ("deploy", "join"), "join"),
    "precleanup": ("prehook", ("delete", "cleanup"), "cleanup"),
    "postcleanup": ("posthook", ("delete", "cleanup"), "cleanup"),
}
KEYS = ("script", "type", "operations", "schedule", "roles", "timeout")


@dataclass(frozen=True)
class Hook:
    script: str
    type: str
    operations: tuple[str, ...]
    roles: frozenset[str]
    timeout: float
    eggo_operator: str = ""


def parse(value: Any) -> Hook:
    given = values.entry(value, KEYS)
    values.expect("script" in given, "a map with a script")
    if "schedule" in given:
        values.expect(not {"type", "operations"} & set(given), "given a schedule, or a type and operations, not both")
        kind, operations, operator = SCHEDULES[values.field(given, "schedule", values.choice(*SCHEDULES).parse)]
    else:
        values.expect({"type", "operations"} <= set(given), "given a type and operations, or a schedule")
        kind, operator = values.field(given, "type", values.choice(*TYPES).parse), ""
        operations = tuple(values.field(given, "operations", values.list_of(values.choice(*OPERATIONS).parse)))
    roles = frozenset(values.field(given, "roles", values.list_of(role_named), GROUPS))
    values.expect(operations and roles, "given at least one operation and role")
    timeout = values.field(given, "timeout", values.duration, DEFAULT_SECONDS)
    return Hook(values.field(given, "script", values.text), kind, operations, roles, timeout, operator)
