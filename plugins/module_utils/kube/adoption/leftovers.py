"""What must not stay in the API: Slipway's objects after going back, and kubeadm's way in for nodes after the move."""

from __future__ import annotations

from ...entry import Call
from ...host.renewal import grants as renewals
from ...host.services.network_policies import WARNING
from .. import access, grants
from ..api.changes import Changes
from ..api.client import Client
from ..api.objects import Json, Ref, annotations_of
from ..nodes import node_marks, proof_pods, revocations, tokens
from ..sets.apply import reconcile_set

APPROVAL = "kubeadm:node-autoapprove-bootstrap"


def discard(client: Client, changes: Changes, path: str) -> bool:
    """Whether it was there."""
    if live := client.get(path, f"reading {path}"):
        client.delete(path, live, f"deleting {Ref.of(live)}")
        changes.note("delete", Ref.of(live))
    return live is not None


def end_kubeadms_approval(client: Client, changes: Changes) -> None:
    """A deleted machine that still has such a token would get a new certificate, and that would count as a join."""
    if discard(client, changes, f"/apis/{grants.RBAC}/v1/clusterrolebindings/{APPROVAL}"):
        done = "Would delete" if client.dry_run else "Deleted"
        changes.warn(f"{done} the ClusterRoleBinding {APPROVAL}, so kubeadm's tokens admit no node. Use `join`.")


def remove_slipways(call: Call, client: Client, changes: Changes) -> None:
    if not client.dry_run:
        proof_pods.remove_all(client)
    tokens.drop_tokens(client, changes)
    for path in (revocations.BINDING, revocations.POLICY):
        discard(client, changes, path)
    for each in list(client.items(renewals.PATH, "listing the hosts' certificates", labelSelector=renewals.LABEL)):
        discard(client, changes, f"{renewals.PATH}/{each['metadata']['name']}")
    for name in (WARNING, access.SET):
        # That its objects are deleted is no news here.
        changes.include({**reconcile_set(call, name, [], client=client), "warnings": []})
    for node in list(client.for_metadata().items("/api/v1/nodes", "listing nodes")):
        name = node["metadata"]["name"]
        if client.amend(f"/api/v1/nodes/{name}", node, _without_memory, f"changing node {name}"):
            changes.note("remove", f"the annotation {node_marks.ANNOTATION} from {name}")
    grants.end_admins(client, changes)


def _without_memory(node: Json) -> Json | None:
    """The labels and taints stay, since most of those that it lists were there before."""
    has_it = node_marks.ANNOTATION in annotations_of(node)
    return {"metadata": {"annotations": {node_marks.ANNOTATION: None}}} if has_it else None
