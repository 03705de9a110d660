"""The admission policy by which the API says that a NetworkPolicy will have no effect."""

from __future__ import annotations

from ..entry import Call
from ..host.services.network_policies import ADMISSION, OF_PROOFS, WARNING
from .api.objects import Json
from .sets.apply import reconcile_set


def reconcile(call: Call) -> Json:
    """Without a `message` there is none."""
    return reconcile_set(call, WARNING, objects(call.params["message"]) if call.params["message"] else [])


def objects(message: str) -> list[Json]:
    rule = {
        "apiGroups": ["networking.k8s.io"],
        "apiVersions": ["v1"],
        "operations": ["CREATE", "UPDATE"],
        "resources": ["networkpolicies"],
    }
    others = {"matchExpressions": [{"key": OF_PROOFS, "operator": "DoesNotExist"}]}
    policy = {
        "failurePolicy": "Ignore",
        "matchConstraints": {"resourceRules": [rule], "objectSelector": others},
        "validations": [{"expression": "false", "message": message}],
    }
    binding = {"policyName": WARNING, "validationActions": ["Warn"]}
    return [
        {"apiVersion": ADMISSION, "kind": kind, "metadata": {"name": WARNING}, "spec": spec}
        for kind, spec in (("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding))
    ]
