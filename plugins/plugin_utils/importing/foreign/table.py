"""How an installer's variables are declared. One table serves both the import and the check of a first deploy."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...settings import values
from ...settings.inventory import CLUSTER_FIELDS, parse_variable
from ...settings.roles import CONTROL_PLANE, WORKER
from ...settings.variables import PREFIX
from .scope import HIDDEN, Opaque, Scope, Unknown, World, opaque_in

NODES = frozenset({CONTROL_PLANE, WORKER})
SERVERS = frozenset({CONTROL_PLANE})


class Unsupported(Exception):
    def __init__(self, reason: str, instead: Any = None) -> None:
        super().__init__(reason)
        self.instead = instead


@dataclass(frozen=True, eq=False)
class Row:
    name: str
    # Slipway's variable without its prefix. After a colon comes the key within it. Rows for one variable add up.
    target: str
    # Returns None if there is nothing to carry over.
    convert: Callable[[Any, Scope], Any] = lambda value, _scope: value
    roles: Collection[str] = NODES
    # It counts even when it is not set, since the tool's default is not Slipway's.
    always: bool = False
    # It shapes the cluster, so a first deploy is refused if Slipway would do otherwise.
    shapes: bool = False
    # The switch without which the tool ignores it.
    when: str = ""

    @property
    def variable(self) -> str:
        return PREFIX + self.target.partition(":")[0]

    @property
    def is_of_cluster(self) -> bool:
        return self.variable in CLUSTER_FIELDS


@dataclass(frozen=True)
class Rest:
    """For the variables that no row takes. The first whose pattern fits a whole name says what becomes of it."""

    pattern: str
    # Why it has no effect, if `matters` is false; and otherwise what to do about it.
    idle: str = ""
    hint: str = ""
    matters: Callable[[Scope], Any] | None = None

    def fits(self, name: str) -> bool:
        return bool(re.fullmatch(self.pattern, name, re.VERBOSE))


@dataclass(frozen=True)
class SameAs:
    """The value of another variable."""

    name: str


@dataclass(frozen=True)
class Tool:
    name: str
    # Role -> the tool's groups for it.
    roles: Mapping[str, tuple[str, ...]]
    # Groups and variables that an inventory has only if it was written for the tool.
    own_groups: frozenset[str]
    marks: frozenset[str]
    # Names that people also choose for reasons of their own. They count beside a mark or one of the groups, and the
    # commonest only beside a mark.
    common: frozenset[str]
    commonest: frozenset[str]
    defaults: Mapping[str, Any]
    rows: tuple[Row, ...]
    # Variable -> the value with which it asks for what Slipway does anyway.
    as_slipway: Mapping[str, Any]
    rest: tuple[Rest, ...]
    # The groups that the tool makes as it runs, each from others.
    made_groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Outcome:
    """Of one row on one host."""

    row: Row
    value: Any  # for the whole of Slipway's variable; None if there is nothing
    scope: Scope
    is_default: bool = False  # the tool's, and Slipway's too
    unsupported: str = ""
    is_unknown: bool = False
    # Why Slipway does not take the value. It may quote it.
    invalid: str = ""


class Reader:
    """Hosts mostly share their values, so a row is worked out again only if something that it read is another."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._last: dict[Row, tuple[Mapping[str, Any], Outcome]] = {}

    def outcome(self, row: Row, raw: Mapping[str, Any]) -> Outcome:
        before, last = self._last.get(row, ({}, None))
        if last is None or any(raw.get(name, row) is not before.get(name, row) for name in last.scope.read):
            last = self._worked_out(row, Scope(raw, self._world))
            self._last[row] = raw, last
        return last

    def _worked_out(self, row: Row, scope: Scope) -> Outcome:
        try:
            if not (scope.has(row.name) or row.always) or (row.when and not scope.is_on(row.when)):
                return Outcome(row, None, scope)
            value = _taken(row, scope)
            if not row.always and is_same(value, self._world.defaults.get(row.name)):
                return Outcome(row, None, scope, is_default=True)
            return Outcome(row, _checked(row, row.convert(value, scope)), scope)
        except Unsupported as error:
            return Outcome(row, error.instead, scope, unsupported=str(error))
        except Unknown as error:
            return _unknown(row, scope, str(error))
        except ValueError as error:
            if scope.took_opaque():
                return _unknown(row, scope, HIDDEN)
            reason = f"{row.variable} does not take its value"
            return Outcome(row, None, scope, unsupported=reason, invalid=str(error))


def _unknown(row: Row, scope: Scope, why: str) -> Outcome:
    return Outcome(row, None, scope, unsupported=f"{why}; set {row.variable} yourself", is_unknown=True)


def _taken(row: Row, scope: Scope) -> Any:
    """A row that always counts may know the tool's own template for the variable, which needs the tool's filters."""
    try:
        return scope.take(row.name)
    except Unknown:
        if not isinstance(row.convert, FromTemplate):
            raise
        scope.taken.add(row.name)
        return None


@dataclass(frozen=True)
class FromTemplate:
    """Marks a conversion that gets None in place of a template that cannot be worked out."""

    convert: Callable[[Any, Scope], Any]

    def __call__(self, value: Any, scope: Scope) -> Any:
        return self.convert(value, scope)


def is_empty(value: Any) -> bool:
    return values.is_unset(value) or (isinstance(value, list | dict) and not value)


def is_same(value: Any, other: Any) -> bool:
    """However an INI file or YAML spells it."""
    if opaque_in(value):
        return False
    words = {"yes": "true", "no": "false", "[]": "", "{}": ""}
    one, another = ("" if is_empty(each) else str(each).strip().lower() for each in (value, other))
    return words.get(one, one) == words.get(another, another)


def _checked(row: Row, value: Any) -> Any:
    if is_empty(value):
        return None
    for key in reversed(row.target.split(":")[1:]):
        value = {key: value}
    if not isinstance(value, Opaque):
        parse_variable(row.variable, _without_opaque(value))
    return value


def _without_opaque(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_opaque(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_opaque(item) for item in value]
    return "hidden" if isinstance(value, Opaque) else value


def added_up(parts: Iterable[Any]) -> Any:
    """Maps are merged and lists are joined. Of anything else, the last counts."""
    whole: Any = None
    for part in parts:
        if isinstance(whole, dict) and isinstance(part, dict):
            whole = {**whole, **{key: added_up([whole.get(key), item]) for key, item in part.items()}}
        elif isinstance(whole, list) and isinstance(part, list):
            whole = [*whole, *(item for item in part if item not in whole)]
        else:
            whole = part
    return whole
