"""The entries of `slipway_hooks`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from . import values
from .roles import GROUPS

TYPES = ("cluster-prehook", "prehook", "posthook", "cluster-posthook")
OPERATIONS = ("deploy", "join", "delete", "cleanup")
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
    given = {key: item for key, item in values.mapping(value).items() if not values.is_unset(item)}
    values.expect(set(given) <= set(KEYS), f"a map with only the keys {', '.join(KEYS)}")
    values.expect("script" in given, "a map with a script")
    if "schedule" in given:
        values.expect(not {"type", "operations"} & set(given), "given a schedule, or a type and operations, not both")
        kind, operations, operator = SCHEDULES[_field(given, "schedule", values.choice(*SCHEDULES).parse)]
    else:
        values.expect({"type", "operations"} <= set(given), "given a type and operations, or a schedule")
        kind, operator = _field(given, "type", values.choice(*TYPES).parse), ""
        operations = tuple(_field(given, "operations", values.list_of(values.choice(*OPERATIONS).parse)))
    role_of = {alias: role for role, aliases in GROUPS.items() for alias in aliases}
    roles = _field(given, "roles", values.list_of(values.choice(*role_of).parse)) if "roles" in given else GROUPS
    values.expect(operations and roles, "given at least one operation and role")
    timeout = _field(given, "timeout", values.duration) if "timeout" in given else DEFAULT_SECONDS
    script = _field(given, "script", values.text)
    return Hook(script, kind, operations, frozenset(role_of[role] for role in roles), timeout, operator)


def _field(given: dict[str, Any], key: str, parse_value: Any) -> Any:
    try:
        return parse_value(given[key])
    except ValueError as error:
        raise ValueError(f"its {key} is wrong: {error}") from None
