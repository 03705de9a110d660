"""How far `adopt` has come on this host, and what it needs to put the host back."""

from __future__ import annotations

from typing import Any

from ..system import files
from . import state

PATH = f"{files.STATE_DIR}/adoption.json"
# It is on its way, in either direction.
MOVING = "moving"
MOVED = "moved"
# There is no way back, and the cluster's DNS and encryption are yet to follow.
COMMITTED = "committed"


def load() -> dict[str, Any] | None:
    """Its `stage`, `node_name` and `address`; and from before its move, the `reading`, `units` and `etcd_owner`."""
    return state.load(PATH)


def save(record: dict[str, Any]) -> None:
    state.save(PATH, record)


def forget() -> None:
    state.remove(PATH)
