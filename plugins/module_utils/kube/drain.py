"""Emptying nodes through the Eviction API, which respects disruption budgets."""

from __future__ import annotations

import dataclasses

from ..deadline import UNDO_SECONDS, Deadline
from ..entry import Call
from ..errors import SlipwayError
from .changes import Changes, some_of
from .client import Client
from .controllers import await_leader
from .objects import Json, annotations_of, condition, must_leave
from .refusals import ApiError

# On the Node, so that a later run knows the cordon for ours.
CORDONED = "slipway.k8s/cordoned"


def drain_nodes(call: Call) -> Json:
    client, changes = Client(call), Changes(call.diff_mode)
    names = call.params["nodes"]
    if call.params["state"] == "absent":
        for name in names:
            uncordon(client, changes, name)
        return changes.result()
    try:
        # All first, so that no pod moves from one of them to another.
        present = [name for name in names if _cordon(client, changes, name)]
        if not client.dry_run and any(_leaving(client, name) for name in present):
            await_leader(client, changes)
        for name in present:
            _evacuate(client, changes, name)
    except SlipwayError as failure:
        raise type(failure)(f"{failure}\n{_undo(call, names)}") from None
    return changes.result()


def delete_nodes(call: Call) -> Json:
    client, changes = Client(call), Changes(call.diff_mode)
    for name in call.params["nodes"]:
        if node := _node(client, name):
            client.delete(f"/api/v1/nodes/{name}", node, f"deleting node {name}")
            changes.note("delete", f"Node {name}")
    return changes.result()


def _node(client: Client, name: str) -> Json | None:
    return client.get(f"/api/v1/nodes/{name}", f"reading node {name}")


def _cordon(client: Client, changes: Changes, name: str) -> bool:
    def patch(node: Json) -> Json | None:
        cordon = {"metadata": {"annotations": {CORDONED: "true"}}, "spec": {"unschedulable": True}}
        return None if node["spec"].get("unschedulable") else cordon

    node = _node(client, name)
    if node and client.amend(f"/api/v1/nodes/{name}", node, patch, f"cordoning {name}"):
        changes.note("cordon", name)
    return node is not None


def uncordon(client: Client, changes: Changes, name: str) -> None:
    """Only a cordon of ours."""

    def patch(node: Json) -> Json | None:
        lifted = {"metadata": {"annotations": {CORDONED: None}}, "spec": {"unschedulable": None}}
        return lifted if CORDONED in annotations_of(node) else None

    node = _node(client, name)
    if node and client.amend(f"/api/v1/nodes/{name}", node, patch, f"uncordoning {name}"):
        changes.note("uncordon", name)


def _undo(call: Call, names: list[str]) -> str:
    try:
        client = Client(dataclasses.replace(call, deadline=Deadline(UNDO_SECONDS)))
        for name in names:
            uncordon(client, Changes(False), name)
    except SlipwayError as failure:
        return f"The nodes may still be cordoned: {failure}"
    return "The nodes are as schedulable as they were before."


def _leaving(client: Client, name: str) -> list[Json]:
    listed = client.items("/api/v1/pods", f"listing the pods of {name}", fieldSelector=f"spec.nodeName={name}")
    return list(filter(must_leave, listed))


def _evacuate(client: Client, changes: Changes, name: str) -> None:
    def obstacle() -> str | None:
        reasons = [evict(client, changes, pod) for pod in _leaving(client, name)]
        # No kubelet is left to end the pods of a dead node.
        if condition(_node(client, name) or {}, "Ready").get("status", "Unknown") == "Unknown":
            return None
        return some_of(reasons, "; ") or None

    if not client.dry_run:
        client.wait(f"the pods to leave {name}", obstacle)
    else:
        obstacle()


def evict(client: Client, changes: Changes, pod: Json) -> str:
    """Says why the pod is still there."""
    metadata = pod["metadata"]
    title = f"pod {metadata['namespace']}/{metadata['name']}"
    if metadata.get("deletionTimestamp"):
        return f"{title} is terminating"
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": metadata["name"], "namespace": metadata["namespace"]},
        "deleteOptions": {"preconditions": {"uid": metadata["uid"]}, **({"dryRun": ["All"]} if client.dry_run else {})},
    }
    path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}/eviction"
    try:
        client.request("POST", path, f"evicting {title}", eviction, final=(429, 500))
    except ApiError as error:
        if error.status not in (404, 409, 429, 500):
            raise
        if client.dry_run:
            changes.warnings.append(f"The eviction of {title} would have to wait: {error.cause}")
        return f"{title}: {error.cause}"
    changes.note("evict", title)
    if not metadata.get("ownerReferences"):
        changes.warnings.append(f"The {title} has no controller, so nothing starts it elsewhere.")
    return f"{title} is terminating"
