"""Emptying nodes through the Eviction API, which respects disruption budgets."""

from __future__ import annotations

import dataclasses
import re

from ...entry import Call
from ...errors import DeadlineExceeded, SlipwayError, reworded
from ..api import events
from ..api.changes import Changes, some_of
from ..api.client import Client
from ..api.objects import Json, annotations_of, condition, must_leave
from ..api.refusals import ApiError
from ..controllers import await_leader
from . import losses

# On the Node, so that a later run knows the cordon for ours.
CORDONED = "slipway.k8s/cordoned"
_NODE_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")
# A namespace that is being deleted refuses evictions, and deletes its pods itself.
_NAMESPACE_TERMINATING = "because it is being terminated"
_EXPLAINED_AT_MOST = 3


def drain_nodes(call: Call) -> Json:
    client, changes = Client(call), Changes(call.diff_mode)
    names = _names(call)
    if call.params["state"] == "absent":
        for name in names:
            uncordon(client, changes, name)
        return changes.result()
    try:
        found = [pod for name in names for pod in _leaving(client, name)]
        _refuse_losses(call, client, found)
        # All first, so that no pod moves from one of them to another.
        present = [name for name in names if _cordon(client, changes, name)]
        if found and not client.dry_run:
            await_leader(client, changes)
        # Listed once: a pod that tolerates the cordon comes back as often as it is evicted.
        listed = {name: _leaving(client, name) for name in present}
        _refuse_losses(call, client, [pod for pods in listed.values() for pod in pods])
        with changes.told_on_failure():
            for name, pods in listed.items():
                _evacuate(client, changes, name, pods)
    except SlipwayError as failure:
        # An earlier `maintain` has left it half done, so it must not get pods.
        if call.params.get("is_touched"):
            raise
        raise reworded(failure, f"{failure}\n{_undo(call, names)}") from None
    return changes.result()


def _names(call: Call) -> list[str]:
    """An empty name would make the path of all nodes."""
    names: list[str] = call.params["nodes"]
    if bad := [repr(name) for name in names if not _NODE_NAME.fullmatch(name or "")]:
        raise SlipwayError(f"In 'nodes', {some_of(bad)} cannot be the name of a node.")
    return names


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
        unmarked: Json = {"metadata": {"annotations": {CORDONED: None}}}
        lifted = unmarked if _is_anothers(node) else {**unmarked, "spec": {"unschedulable": None}}
        return lifted if CORDONED in annotations_of(node) else None

    node = _node(client, name)
    if node and client.amend(f"/api/v1/nodes/{name}", node, patch, f"uncordoning {name}"):
        changes.note("update" if _is_anothers(node) else "uncordon", name)


def _is_anothers(node: Json) -> bool:
    """Whether the cordon was set apart from our mark, which `kubectl uncordon` leaves behind."""
    fields = (each.get("fieldsV1") or {} for each in node["metadata"].get("managedFields") or ())
    setters = [each for each in fields if "f:unschedulable" in each.get("f:spec", {})]
    return any(f"f:{CORDONED}" not in each.get("f:metadata", {}).get("f:annotations", {}) for each in setters)


def _undo(call: Call, names: list[str]) -> str:
    try:
        client = Client(dataclasses.replace(call, deadline=call.deadline.for_undoing()))
        for name in names:
            uncordon(client, Changes(False), name)
    except SlipwayError as failure:
        return f"The nodes may still be cordoned: {failure}"
    return "The nodes are as schedulable as they were before."


def _leaving(client: Client, name: str) -> list[Json]:
    listed = client.items("/api/v1/pods", f"listing the pods of {name}", fieldSelector=f"spec.nodeName={name}")
    return list(filter(must_leave, listed))


def _refuse_losses(call: Call, client: Client, pods: list[Json]) -> None:
    if not call.params.get("force") and (bare := irreplaceable(client, pods)):
        names = ", ".join(f"{losses.name_of(pod)} on {pod['spec']['nodeName']}" for pod in bare)
        raise SlipwayError(f"No controller would bring these pods back: {names}. {losses.WAY_OUT}")


def irreplaceable(client: Client, pods: list[Json]) -> list[Json]:
    return losses.irreplaceable(pods, lambda path: client.get(path, "looking for the pods' controllers"))


def _evacuate(client: Client, changes: Changes, name: str, pods: list[Json]) -> None:
    uids = {pod["metadata"]["uid"] for pod in pods}
    present = list(pods)

    def left() -> list[Json]:
        return [pod for pod in present if pod["metadata"]["uid"] in uids]

    def obstacle() -> str | None:
        present[:] = _leaving(client, name)
        reasons = [evict(client, changes, pod) for pod in left()]
        # No kubelet is left to end the pods of a dead node.
        if condition(_node(client, name) or {}, "Ready").get("status", "Unknown") == "Unknown":
            return None
        return some_of(reasons, "; ") or None

    if client.dry_run:
        obstacle()
        return
    try:
        client.wait(f"the pods to leave {name}", obstacle)
    except DeadlineExceeded as error:
        found = {_title(pod): events.quoted(client, pod) for pod in left()[:_EXPLAINED_AT_MOST]}
        raise DeadlineExceeded("\n".join([str(error), *(pod + text for pod, text in found.items() if text)])) from None
    if newcomers := [_title(pod) for pod in present if pod["metadata"]["uid"] not in uids]:
        changes.warn(f"These came to {name} in spite of its cordon, and are left there: {some_of(newcomers)}.")


def _title(pod: Json) -> str:
    return f"pod {losses.name_of(pod)}"


def evict(client: Client, changes: Changes, pod: Json) -> str:
    """Says why the pod is still there."""
    metadata, title = pod["metadata"], _title(pod)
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
        if error.status not in (404, 409, 429, 500) and _NAMESPACE_TERMINATING not in error.cause:
            raise
        cause = error.cause + _way_out(pod, error)
        if client.dry_run:
            changes.warn(f"The eviction of {title} would have to wait: {cause}")
            _name_losses(changes, pod, "would delete")
        return f"{title}: {cause}"
    changes.note("evict", title)
    _name_losses(changes, pod, "would delete" if client.dry_run else "deletes")
    return f"{title} is terminating"


def _name_losses(changes: Changes, pod: Json, deletes: str) -> None:
    if volumes := losses.local_volumes(pod):
        changes.warn(f"The eviction of {_title(pod)} {deletes} its local data (emptyDir): {', '.join(volumes)}.")
    if not losses.controller_of(pod):
        changes.warn(f"The {_title(pod)} has no controller, so nothing starts it elsewhere.")


def _way_out(pod: Json, error: ApiError) -> str:
    if "disruption budget" in error.cause and condition(pod, "Ready").get("status") != "True":
        return (
            ". This pod is not Ready itself: repair or delete it, or give the budget "
            "'unhealthyPodEvictionPolicy: AlwaysAllow'"
        )
    return ""
