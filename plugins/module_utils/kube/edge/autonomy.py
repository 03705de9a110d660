"""The admission policy by which the pods of an edge node outlive an outage.

It refuses the eviction itself. So it needs no agent and changes no pod, and it follows the Node's marks at once. The
controller tries once for each outage, and again when it restarts or the Node's taints change.
"""

from __future__ import annotations

from ..api.changes import Changes
from ..api.client import Client
from ..api.objects import Json
from . import edge_marks

NAME = "slipway-edge-autonomy"
API_VERSION = "admissionregistration.k8s.io/v1"
# Its only deletions are the evictions for NoExecute taints. A drain and the garbage collectors come as others.
EVICTOR = "system:serviceaccount:kube-system:node-controller"
OUTAGE_TAINTS = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"]

_TOLERATED_FOR_EVER = (
    "oldObject.spec.?tolerations.orValue([]).exists(it, !has(it.tolerationSeconds)"
    " && it.?effect.orValue('') in ['', 'NoExecute'] && it.?key.orValue('') in ['', string(taint.key)]"
    " && (it.?operator.orValue('') == 'Exists' || it.?value.orValue('') == taint.?value.orValue('')))"
)
_HAS_ANOTHER_CAUSE = (
    "params.spec.?taints.orValue([]).exists(taint, taint.effect == 'NoExecute'"
    f" && !(taint.key in {OUTAGE_TAINTS}) && !{_TOLERATED_FOR_EVER})"
)


def objects(client: Client, changes: Changes) -> list[Json]:
    served = client.get(f"/apis/{API_VERSION}", "looking for admission policies") or {}
    if not any(resource["name"] == "validatingadmissionpolicies" for resource in served.get("resources", [])):
        changes.warn(
            "This cluster has no admission policies, which came with Kubernetes 1.30. It evicts the pods of an edge "
            "node that is offline, unless yurt-manager runs."
        )
        return []
    conditions = {
        "by-a-taint": f"request.userInfo.username == '{EVICTOR}'",
        "on-this-node": "oldObject.spec.?nodeName.orValue('') == params.metadata.name",
        "autonomous": f"params.metadata.?annotations[?'{edge_marks.AUTONOMOUS}'].orValue('') == 'true'",
    }
    deletions = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"], "resources": ["pods"]}
    policy = {
        "paramKind": {"apiVersion": "v1", "kind": "Node"},
        "matchConstraints": {"resourceRules": [deletions]},
        "matchConditions": [{"name": name, "expression": expression} for name, expression in conditions.items()],
        "validations": [
            {"expression": _HAS_ANOTHER_CAUSE, "message": "an edge node keeps its pods while it is offline"}
        ],
    }
    edge_nodes = {"selector": {"matchLabels": {edge_marks.EDGE_LABEL: "true"}}, "parameterNotFoundAction": "Allow"}
    binding = {"policyName": NAME, "paramRef": edge_nodes, "validationActions": ["Deny"]}
    return [
        {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": NAME}, "spec": spec}
        for kind, spec in (("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding))
    ]
