"""What the cluster holds while it has converted nodes: their rights, and the policy that spares edge nodes' pods.

The binding's subjects are the list of those nodes. OpenYurt's labels cannot be, since a kubelet may label its own Node.
"""

from __future__ import annotations

from collections.abc import Collection

from ...agents.revocations import NODE_USER
from ...entry import Call
from ..access import BOOTSTRAP_GROUP, binding, cluster_role
from ..api.changes import Changes
from ..api.client import Client
from ..api.objects import Json
from ..sets.apply import reconcile_set
from . import autonomy, edge_marks

SET_NAME = "slipway-yurthub"
NAME = "slipway:yurthub"
_RBAC = "rbac.authorization.k8s.io"


def grant(call: Call, changes: Changes, names: Collection[str]) -> None:
    client = Client(call)
    _keep(call, client, changes, _holders(client, _subjects(client)).union(names))


def withdraw(call: Call, changes: Changes, names: Collection[str]) -> None:
    client = Client(call)
    _keep(call, client, changes, _holders(client, _subjects(client)).difference(names))


def correct(call: Call, changes: Changes, converted: Collection[str], plain: Collection[str]) -> None:
    """Before the nodes are awaited: a hub without its rights, as after a deletion or a restore, serves no kubelet."""
    client = Client(call)
    subjects = _subjects(client)
    holders = _holders(client, subjects)
    wanted = holders.union(converted).difference(plain)
    if wanted != holders or _is_for_all(subjects):
        _keep(call, client, changes, wanted)


def _subjects(client: Client) -> list[Json]:
    live = client.get(f"/apis/{_RBAC}/v1/clusterrolebindings/{NAME}", "reading the hubs' rights") or {}
    return live.get("subjects") or []


def _is_for_all(subjects: list[Json]) -> bool:
    return any(subject["name"] == "system:nodes" for subject in subjects)


def _holders(client: Client, subjects: list[Json]) -> set[str]:
    if _is_for_all(subjects):
        # This once, the labels give no node what it does not have, and nothing else tells of one that is offline.
        labelled = client.items("/api/v1/nodes", "listing nodes", labelSelector=edge_marks.EDGE_LABEL)
        return {node["metadata"]["name"] for node in labelled}
    return {each["name"].removeprefix(NODE_USER) for each in subjects if each["name"].startswith(NODE_USER)}


def _keep(call: Call, client: Client, changes: Changes, names: set[str]) -> None:
    objects = [*objects_for(names), *autonomy.objects(client, changes)] if names else []
    changes.include(reconcile_set(call, SET_NAME, objects))


def objects_for(names: Collection[str]) -> list[Json]:
    """What yurthub reads as the node, for itself and for kube-proxy and CoreDNS, beyond a node's stock rights.

    It asks for its two ConfigMaps by a label, and is not ready without an answer. RBAC cannot go by labels.
    """

    def watching(group: str, resource: str) -> Json:
        return {"apiGroups": [group], "resources": [resource], "verbs": ["list", "watch"]}

    rules = [
        watching("", "namespaces"),
        watching("discovery.k8s.io", "endpointslices"),
        watching("networking.k8s.io", "servicecidrs"),
        watching("apps.openyurt.io", "nodepools"),
    ]
    hubs = [{"apiGroup": _RBAC, "kind": "User", "name": NODE_USER + name} for name in sorted(names)]
    joining = {"apiGroup": _RBAC, "kind": "Group", "name": BOOTSTRAP_GROUP}
    local = {"apiVersion": f"{_RBAC}/v1", "metadata": {"name": NAME, "namespace": "kube-system"}}
    return [
        cluster_role(NAME, rules),
        {**binding(NAME, NAME, {}), "subjects": hubs},
        binding(f"{NAME}-bootstrap", "system:node-bootstrapper", joining),
        {**local, "kind": "Role", "rules": [watching("", "configmaps")]},
        {
            **local,
            "kind": "RoleBinding",
            "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": NAME},
            "subjects": hubs,
        },
    ]
