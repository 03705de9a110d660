"""What `adopt` does to the cluster's objects, from a control-plane host that may or may not have moved."""

from __future__ import annotations

from typing import Any

from ...entry import Call
from ...host.adoption.access import admin_pair
from ...kube.adoption import coredns, leftovers, proxy
from ...kube.api.changes import Changes
from ...kube.api.local import LocalClient


def _begin(call: Call) -> tuple[LocalClient, Changes]:
    with admin_pair() as pair:
        return LocalClient(call, pair), Changes(call.diff_mode)


def spare_proxy(call: Call) -> dict[str, Any]:
    client, changes = _begin(call)
    proxy.spare(client, changes)
    return changes.result()


def return_objects(call: Call) -> dict[str, Any]:
    """Once every host is back."""
    client, changes = _begin(call)
    proxy.give_back(client, changes)
    leftovers.remove_slipways(call, client, changes)
    return changes.result()


def retire_objects(call: Call) -> dict[str, Any]:
    client, changes = _begin(call)
    with changes.told_on_failure():
        proxy.retire(client, changes)
        leftovers.end_kubeadms_approval(client, changes)
    return changes.result()


def hand_over_dns(call: Call) -> dict[str, Any]:
    client, changes = _begin(call)
    with changes.told_on_failure():
        coredns.take_over(client, changes, call.params["address"])
    return changes.result()
