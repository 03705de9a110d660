"""Approval of the requests that kubelets make for their serving certificates."""

from __future__ import annotations

import base64
import ipaddress
from urllib.parse import quote

from . import pkcs10
from .changes import Changes
from .client import Client
from .objects import Json, condition
from .readiness import explain
from .refusals import ApiError

SIGNER = "kubernetes.io/kubelet-serving"
_REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
_NODE_USER = "system:node:"
_USAGES = ({"digital signature", "server auth"}, {"digital signature", "key encipherment", "server auth"})


def list_requests(client: Client) -> list[Json]:
    """Oldest first."""
    requests = client.items(_REQUESTS, "listing certificate requests", fieldSelector=f"spec.signerName={SIGNER}")
    return sorted(requests, key=lambda csr: (csr["metadata"]["creationTimestamp"], not is_issued(csr)))


def requesting_node(csr: Json) -> str | None:
    user: str = csr["spec"].get("username", "")
    return user[len(_NODE_USER) :] if user.startswith(_NODE_USER) else None


def is_pending(csr: Json) -> bool:
    return not any(condition(csr, verdict) for verdict in ("Approved", "Denied", "Failed"))


def is_issued(csr: Json) -> bool:
    return bool((csr.get("status") or {}).get("certificate"))


def why_unissued(csr: Json, addresses: dict[str, str]) -> str:
    for verdict in ("Denied", "Failed"):
        if condition(csr, verdict):
            return f"is marked {verdict} ({explain(condition(csr, verdict))})"
    cause = objection(csr, addresses)
    return f"is refused: {cause}" if cause else "is approved, but kube-controller-manager has not signed it"


def objection(csr: Json, addresses: dict[str, str]) -> str | None:
    """Why the request must not be approved. `addresses` maps node names to the inventory's addresses."""
    spec, node = csr["spec"], requesting_node(csr)
    if spec.get("signerName") != SIGNER:
        return f"its signer is not {SIGNER}"
    if node is None or "system:nodes" not in (spec.get("groups") or []):
        return "the requester is not a node"
    if node not in addresses:
        return "the requester is not among the given nodes"
    if set(spec.get("usages") or []) not in _USAGES:
        return f"its usages {spec.get('usages')} are not those of a server"
    try:
        request = pkcs10.parse(base64.b64decode(spec["request"]))
    except ValueError as error:
        return str(error)
    if sorted(request.subject) != [("CN", _NODE_USER + node), ("O", "system:nodes")]:
        return f"its subject is not exactly O=system:nodes, CN={_NODE_USER}{node}"
    if not request.dns_names and not request.addresses:
        return "it has no alternative name"
    foreign = [name for name in request.dns_names if name != node]
    foreign += [str(address) for address in request.addresses if address != ipaddress.ip_address(addresses[node])]
    if foreign:
        return f"it names {foreign[0][:253]!r}, but the node is {node} at {addresses[node]}"
    return None


def approve(client: Client, changes: Changes, csr: Json) -> None:
    name = csr["metadata"]["name"]
    verdict = {
        "type": "Approved",
        "status": "True",
        "reason": "SlipwayApproved",
        "message": "The requester, subject and alternative names match the inventory.",
    }
    # The body carries the uid and version that were checked, so a request swapped since is not approved.
    body = {**csr, "apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest"}
    body["status"] = {"conditions": [*((csr.get("status") or {}).get("conditions") or []), verdict]}
    try:
        client.request("PUT", f"{_REQUESTS}/{quote(name, safe='')}/approval", f"approving the request {name}", body)
    except ApiError as error:
        if error.status not in (404, 409):
            raise
    else:
        changes.note("approve", f"the serving certificate of {requesting_node(csr)} ({name})")
