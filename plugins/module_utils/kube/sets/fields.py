"""Who holds which fields of an object, read from its managedFields."""

from __future__ import annotations

import copy
import json
from collections.abc import Iterator
from typing import Any

from ..api.client import AMENDER
from ..api.objects import Json, annotations_of

# Keys as managedFields spell them: f:NAME, k:{"name":"web"} for a list's item, v:VALUE for a set's.
Path = tuple[str, ...]
MISSING: Any = object()
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# These write when a person runs them. Any other manager may be a controller, whose fields are its own business.
_TOOLS = ("kubectl", "helm", "before-first-apply")
# Unlike `kubectl create`, these hold only what was asked for, and not the server's defaults.
_EDITORS = ("kubectl", "kubectl-edit", "kubectl-patch", "kubectl-set")


def held_by(live: Json, manager: str) -> Json:
    return next((_fields(entry) for entry in _entries(live) if entry.get("manager") == manager), {})


def value_at(value: Any, path: Path) -> Any:
    for key in path:
        value = _child(value, key)
    return value


def leaves(fields: Json, path: Path = ()) -> Iterator[Path]:
    for key, inner in fields.items():
        if key != ".":
            yield from leaves(inner, (*path, key)) if inner else [(*path, key)]


def surplus(fields: Json, value: Any, path: Path = ()) -> Iterator[Path]:
    """The topmost of the fields that `value` lacks. Maps such as `data` and labels count key by key."""
    for key, inner in fields.items():
        if key == ".":
            continue
        here, found = (*path, key), _child(value, key)
        by_key = len(here) == 1 or here[-1] in ("f:labels", "f:annotations")
        if found is MISSING and not (by_key and inner):
            yield here
        else:
            yield from surplus(inner, found, here)


def without_stale_claims(live: Json, body: Json, manager: str) -> list[Json] | None:
    """managedFields in which no tool holds what has just left the manifest. None if none does.

    An apply removes a field only when no other manager holds it, and an earlier `kubectl apply` holds them all.
    """
    left = list(surplus(held_by(live, manager), body))
    if not left:
        return None
    entries = copy.deepcopy(live["metadata"]["managedFields"])
    for entry in entries:
        holder = entry.get("manager", "")
        if (holder.startswith(_TOOLS) or holder == AMENDER) and not entry.get("subresource"):
            for path in left:
                _below(_fields(entry), path[:-1]).pop(path[-1], None)
    return None if entries == live["metadata"]["managedFields"] else entries


def unwanted(before: Json | None, after: Json, body: Json, manager: str) -> dict[str, list[str]]:
    """By their holder, fields that the manifest lacks: those that have just left it, and those that a person set."""
    left = list(surplus(held_by(before, manager), body)) if before else []
    found = {}
    for entry in _entries(after):
        holder, fields = entry.get("manager", ""), _fields(entry)
        paths = [path for path in left if holder != manager and path[-1] in _below(fields, path[:-1])]
        if holder in _EDITORS:
            paths += [path for path in surplus(fields, body) if path[0] != "f:metadata"]
        elif holder == "kubectl-client-side-apply":
            given = _last_applied(after)
            paths += [path for path in surplus(fields, body) if _is_something(value_at(given, path))]
        if shown := sorted({_spelled(path) for path in paths if _is_something(value_at(after, path))}):
            found[holder] = shown
    return found


def _entries(live: Json) -> list[Json]:
    return [entry for entry in live["metadata"].get("managedFields") or [] if entry.get("subresource") != "status"]


def _fields(entry: Json) -> Json:
    return entry.get("fieldsV1") or {}


def _below(fields: Json, path: Path) -> Json:
    for key in path:
        fields = fields.get(key, {})
    return fields


def _child(value: Any, key: str) -> Any:
    form, name = key[0], key[2:]
    if form == "f":
        return value.get(name, MISSING) if isinstance(value, dict) else MISSING
    sought = json.loads(name)
    items = value if isinstance(value, list) else []
    if form == "k":
        # The key holds defaults that a manifest may leave out: a port's protocol, or one of a custom resource.
        maps = [item for item in items if isinstance(item, dict)]
        defaults = {**sought, "protocol": "TCP"}
        fitting = [it for it in maps if all((it.get(part) or defaults[part]) == v for part, v in sought.items())]
        return max(fitting, key=lambda it: len(sought.keys() & it.keys()), default=MISSING)
    return sought if sought in items else MISSING


def _is_something(value: Any) -> bool:
    return value is not MISSING and value not in (None, {}, [])


def _last_applied(live: Json) -> Any:
    try:
        return json.loads(annotations_of(live).get(LAST_APPLIED, "{}"))
    except ValueError:
        return {}


def _spelled(path: Path) -> str:
    def step(key: str) -> str:
        if key[0] == "k":
            return f"[{','.join(map(str, json.loads(key[2:]).values()))}]"
        return f".{key[2:]}" if key[0] == "f" else f"[{key[2:]}]"

    return "".join(map(step, path)).lstrip(".")
