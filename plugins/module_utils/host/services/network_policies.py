"""What an API server holds about NetworkPolicies. Read-only."""

from __future__ import annotations

from typing import Any

from ...agents import api

ADMISSION = "admissionregistration.k8s.io/v1"
WARNING = "slipway-network-policy"
# The label of the policy that lets the pods of a proof through.
OF_PROOFS = "slipway.k8s/proof"
NAMED_AT_MOST = 30


def survey(client: api.Api) -> dict[str, Any]:
    """The `names` of the first few, whether there are `more`, and the `warning` that a new one gets."""
    query = f"limit={NAMED_AT_MOST}&labelSelector=%21{OF_PROOFS}"
    listed = client.call("GET", f"/apis/networking.k8s.io/v1/networkpolicies?{query}", seconds=10)
    policies, bindings = (
        client.call("GET", f"/apis/{ADMISSION}/validatingadmission{kind}?fieldSelector=metadata.name={WARNING}")[
            "items"
        ]
        for kind in ("policies", "policybindings")
    )
    messages = (each.get("message", "") for policy in policies for each in policy["spec"].get("validations", []))
    return {
        "names": ["{namespace}/{name}".format(**each["metadata"]) for each in listed["items"]],
        "more": bool(listed["metadata"].get("continue")),
        "warning": "".join(messages) if bindings else "",
    }
