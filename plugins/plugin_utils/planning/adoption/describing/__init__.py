"""A kubeadm or Kubespray cluster as Slipway's variables, with what is kept, what is replaced and what is in the way."""

from __future__ import annotations

from collections.abc import Mapping

from ....settings.inventory import Inventory
from ...model.cluster import Survey
from . import dns, keys, members, networking, node_agents, servers
from .description import Description
from .draft import Draft

__all__ = ["Description", "describe"]


def describe(inventory: Inventory, surveys: Mapping[str, Survey]) -> Description:
    """A host that has moved gives the reading from before its move, so the description stays the same."""
    draft = Draft(inventory, surveys)
    members.describe(draft)
    if draft.running("kube-apiserver"):
        # Each uses the variables that those before it have found.
        for part in (keys, networking, servers, dns, node_agents):
            part.describe(draft)
    return Description.of(draft)
