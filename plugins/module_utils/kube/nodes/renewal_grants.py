"""Writing the grants that `host/renewal/grants.py` explains, and the rights that go with them."""

from __future__ import annotations

from collections.abc import Iterable

from ...host.renewal import certificate, grants, leases
from ...host.renewal.grants import NAMESPACE, Grant
from ...host.renewal.kubelet_requests import spelled
from ..access import role, subject
from ..api.changes import Changes, some_of
from ..api.client import Client
from ..api.objects import Json


def objects() -> list[Json]:
    def of_lease(name: str, *verbs: str) -> Json:
        return {
            "apiGroups": ["coordination.k8s.io"],
            "resources": ["leases"],
            "resourceNames": [name],
            "verbs": [*verbs],
        }

    reading = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}, of_lease(leases.RUN, "get")]
    user, lease = subject("User", grants.USER), {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}
    return [
        *role(grants.USER, NAMESPACE, reading, user, subject("Group", "system:nodes")),
        *role(f"{grants.USER}-turn", NAMESPACE, [of_lease(leases.TURN, "get", "patch")], user),
        *({**lease, "metadata": {"name": name, "namespace": NAMESPACE}} for name in leases.NAMES),
    ]


def record(client: Client, changes: Changes, wanted: dict[str, Json]) -> None:
    """By the name of each host. An empty one ends its grant."""
    if not wanted:
        return
    listed = client.items(grants.PATH, "listing the hosts' certificates", labelSelector=grants.LABEL)
    found = {each["metadata"]["name"]: each for each in listed}
    written = [name for name, own in wanted.items() if own and _write(client, name, own, found)]
    if written:
        changes.note("record", f"the certificates of {some_of(written)}, so that they are renewed")
    withdraw(client, changes, (name for name, own in wanted.items() if not own and grants.object_name(name) in found))


def withdraw(client: Client, changes: Changes, names: Iterable[str]) -> None:
    for name in names:
        path = f"{grants.PATH}/{grants.object_name(name)}"
        if live := client.get(path, f"reading the certificates of {name}"):
            client.delete(path, live, f"ending the renewals of {name}")
            changes.note("end", f"the renewals of {name}")


def _write(client: Client, name: str, own: Json, found: dict[str, Json]) -> bool:
    held = certificate.all_in("".join(own["certificates"]))
    wanted = Grant(name, [*map(spelled, own["addresses"])], own["hub"], held)
    path, doing = f"{grants.PATH}/{grants.object_name(name)}", f"recording the certificates of {name}"

    def patch(live: Json) -> Json | None:
        data = _keeping_renewals(wanted, grants.read(live)).data()
        return None if all((live.get("data") or {}).get(key) == text for key, text in data.items()) else {"data": data}

    if live := found.get(grants.object_name(name)):
        return client.amend(path, live, patch, doing) is not None
    labels = {"app.kubernetes.io/managed-by": "slipway", grants.LABEL: "true"}
    metadata = {"name": grants.object_name(name), "namespace": NAMESPACE, "labels": labels}
    client.apply(
        path, {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": wanted.data()}, "slipway", doing
    )
    return True


def _keeping_renewals(wanted: Grant, live: Grant | None) -> Grant:
    """The host may not have fetched them yet."""
    pairs = ((own, (live and live.newest(own)) or own) for own in wanted.certificates)
    return Grant(wanted.name, wanted.addresses, wanted.hub, [max(pair, key=lambda each: each.end) for pair in pairs])
