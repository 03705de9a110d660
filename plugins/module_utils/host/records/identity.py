"""Which cluster this host belongs to."""

from __future__ import annotations

from typing import Any

from ...errors import SlipwayError
from ..system import files
from . import salvage, state

PATH = f"{files.STATE_DIR}/cluster.json"
FORMING = "forming"
FORMED = "formed"


def load() -> dict[str, Any] | None:
    return state.load(PATH)


def check_may_become(record: dict[str, Any]) -> None:
    current = load()
    if current and current["state"] == FORMED and current["id"] != record["id"]:
        raise SlipwayError(f"This host already belongs to the cluster {current['name']} ({current['id']}).")
    if current and current["state"] == FORMED:
        confirm(record["id"], record["node_name"])


def confirm(cluster_id: str | None, node_name: str | None) -> None:
    """Before anything is destroyed: the connection may lead to another machine than the one that was surveyed."""
    record = load()
    if record and cluster_id is not None and record["id"] != cluster_id:
        raise SlipwayError(
            f"This machine belongs to the cluster {record['name']} ({record['id']}), so it was left as it is. "
            "Check the host's address in the inventory."
        )
    own_name = (record or salvage.identity() or {}).get("node_name")
    if own_name and node_name and own_name != node_name:
        raise SlipwayError(
            f"This machine says that it is {own_name}, not {node_name}, so it was left as it is. "
            "Check the host's address in the inventory."
        )


def save(record: dict[str, Any]) -> None:
    """A host never goes back from `formed` to `forming`, nor to an earlier epoch."""
    current = load() or {}
    if current.get("id") == record["id"] and current.get("epoch", 0) > record.get("epoch", 0):
        record = {**record, "epoch": current["epoch"]}
    state.save(PATH, {**record, "state": FORMED if current.get("state") == FORMED else record["state"]})


def mark_formed() -> bool:
    current = load()
    if current is None or current["state"] == FORMED:
        return False
    state.save(PATH, {**current, "state": FORMED})
    return True
