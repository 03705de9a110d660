"""The few fields of a task's result that a report may keep."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

from .text import clean

LONG_TEXT = 16_000
SHORT_TEXT = 2_000
MOST_ITEMS = 100

Result = Mapping[str, Any]


def details_of(result: Result, *, failed: bool) -> dict[str, Any]:
    """Merge the allowed fields of a result and its loop items. Empty fields are left out."""
    items = _loop_items(result)
    if any("censored" in part for part in (result, *items)):
        return {"hidden": True}

    parts = items or [result]
    # A loop's own message only says that some item failed.
    telling = [item for item in items if item.get("failed") or item.get("unreachable")] or parts
    details: dict[str, Any] = {
        "msg": clean([_message(part) for part in telling if part.get("msg")], LONG_TEXT),
        "hooks": [_hook(hook) for hook in _gathered(parts, "hooks") if _is_hook(hook)][-MOST_ITEMS:],
    }
    for name in ("changes", "reasons", "ignored_errors"):
        if values := _gathered(parts, name):
            details[name] = lines_of(values)
    if failed:
        details["stderr"] = clean([part["stderr"] for part in telling if part.get("stderr")], LONG_TEXT)
        details["rc"] = _number(telling[0].get("rc"))
    return {name: value for name, value in details.items() if value not in (None, "", [])}


def lines_of(values: Iterable[object]) -> list[str]:
    # Other people's modules use the same names for structures, which may hold anything.
    lines = [value for value in values if isinstance(value, str)]
    kept = [clean(line, SHORT_TEXT) for line in lines[:MOST_ITEMS]]
    return kept if len(lines) <= MOST_ITEMS else [*kept, f"and {len(lines) - MOST_ITEMS} more"]


def _message(result: Result) -> object:
    problems = [each for each in _gathered([result], "problems") if isinstance(each, str)]
    return "\n- ".join([str(result["msg"]), *problems]) if problems else result["msg"]


def _loop_items(result: Result) -> list[Result]:
    return [
        item
        for item in _gathered([result], "results")
        if isinstance(item, Mapping) and ("ansible_loop_var" in item or "censored" in item)
    ]


def _gathered(parts: Iterable[Result], name: str) -> list[Any]:
    return [value for part in parts if isinstance(part.get(name), list) for value in part[name]]


def _is_hook(value: object) -> bool:
    return isinstance(value, Mapping) and "script" in value


def _hook(hook: Result) -> dict[str, Any]:
    return {
        "script": clean(hook["script"], SHORT_TEXT),
        "type": clean(hook.get("type"), SHORT_TEXT),
        "rc": _number(hook.get("rc")),
        "timed_out": bool(hook.get("timed_out")),
        "seconds": _number(hook.get("seconds")),
        "output": clean(hook.get("output"), LONG_TEXT),
    }


def _number(value: object) -> float | None:
    return value if isinstance(value, int | float) and math.isfinite(value) else None
