"""The hooks that this host is owed. They stay listed until they have succeeded, whichever run that takes."""

from __future__ import annotations

from typing import Any

from ..system import files
from . import state

PATH = f"{files.STATE_DIR}/hooks.json"


def load() -> list[dict[str, Any]]:
    """Each has a `type`, an `operation`, and the `roles` that it is for."""
    return list((state.load(PATH) or {}).get("pending", []))


def add(events: list[dict[str, Any]]) -> None:
    _save([*(event for event in load() if not any(_same(event, new) for new in events)), *events])


def strike(event: dict[str, Any]) -> None:
    _save([each for each in load() if not _same(each, event)])


def _same(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return bool(one["type"] == other["type"] and one["operation"] == other["operation"])


def _save(events: list[dict[str, Any]]) -> None:
    if events:
        state.save(PATH, {"pending": events})
    else:
        state.remove(PATH)
