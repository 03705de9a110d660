"""The mark of a node that has changed since a pod last proved it. On disk, so that any later run can see it."""

from __future__ import annotations

import os

from ..reconcile import ledger
from ..system import files

PATH = f"{files.STATE_DIR}/unproved"
# The digest of the pod network's manifests at the last proof.
NETWORK = f"{files.STATE_DIR}/proved-network"


def is_marked() -> bool:
    return os.path.exists(PATH)


def note_change(becomes_node: bool = False) -> None:
    """Only a node of Slipway's own is ever proved."""
    if not is_marked() and (becomes_node or ledger.load("kubelet")):
        files.write(PATH, "", 0o600)


def clear() -> None:
    files.remove(PATH)


def network() -> str:
    return files.read_text(NETWORK)
