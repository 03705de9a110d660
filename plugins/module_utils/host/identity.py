"""Which cluster this host belongs to."""

from __future__ import annotations

from typing import Any

from ..errors import SlipwayError
from . import files, state

PATH = f"{files.STATE_DIR}/cluster.json"
FORMING = "forming"
FORMED = "formed"


def load() -> dict[str, Any] | None:
    return state.load(PATH)


def check_may_become(record: dict[str, Any]) -> None:
    current = load()
    if current and current["state"] == FORMED and current["id"] != record["id"]:
        raise SlipwayError(f"This host already belongs to the cluster {current['name']} ({current['id']}).")


def save(record: dict[str, Any]) -> None:
    """A host never goes back from `formed` to `forming`."""
    current = load() or {}
    state.save(PATH, {**record, "state": FORMED if current.get("state") == FORMED else record["state"]})


def mark_formed() -> bool:
    current = load()
    if current is None or current["state"] == FORMED:
        return False
    state.save(PATH, {**current, "state": FORMED})
    return True
