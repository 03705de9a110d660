"""Taking nodes out of the cluster, so that a machine that kept its keys cannot come back by itself."""

from __future__ import annotations

import re

from ...entry import Call
from ...errors import SlipwayError
from ..api.changes import Changes, some_of
from ..api.client import Client
from ..api.objects import Json
from ..api.refusals import ApiError
from ..edge import hub_rights
from . import renewal_grants, revocations
from .tokens import drop_tokens


def delete_nodes(call: Call) -> Json:
    """The Nodes go last of what matters, since the next run finds by them what a killed one has left."""
    client, changes = Client(call), Changes(call.diff_mode)
    names: list[str] = call.params["nodes"]
    # An empty name would make the path of all nodes.
    if bad := [repr(name) for name in names if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name or "", re.ASCII)]:
        raise SlipwayError(f"In 'nodes', {some_of(bad)} cannot be the name of a node.")
    if call.params["drop_tokens"]:
        drop_tokens(client, changes)
    revocations.revoke(client, changes, names)
    renewal_grants.withdraw(client, changes, names)
    hub_rights.withdraw(call, changes, names)
    for name in names:
        if node := client.get(f"/api/v1/nodes/{name}", f"reading node {name}"):
            client.delete(f"/api/v1/nodes/{name}", node, f"deleting node {name}")
            changes.note("delete", f"Node {name}")
        _delete_pods(client, changes, name)
    return changes.result()


def _delete_pods(client: Client, changes: Changes, name: str) -> None:
    """Kubernetes would do so a minute later. Until then their tokens, which are on the machine, would be valid."""
    for pod in list(client.items("/api/v1/pods", f"listing the pods of {name}", fieldSelector=f"spec.nodeName={name}")):
        metadata = pod["metadata"]
        title = f"pod {metadata['namespace']}/{metadata['name']}"
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        try:
            if not client.dry_run:
                client.request("DELETE", path, f"deleting {title}", options)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
        changes.note("delete", title)
