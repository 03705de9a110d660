"""Approval of the requests that kubelets make for their serving certificates."""

from __future__ import annotations

import base64
from collections.abc import Collection, Mapping
from urllib.parse import quote

from ...components.pieces.checks import is_address
from ..api.changes import Changes
from ..api.client import Client
from ..api.objects import Json, condition
from ..api.readiness import explain
from ..api.refusals import ApiError
from . import pkcs10

SIGNER = "kubernetes.io/kubelet-serving"
_REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
_NODE_USER = "system:node:"
_USAGES = ({"digital signature", "server auth"}, {"digital signature", "key encipherment", "server auth"})


def list_requests(client: Client, signer: str = SIGNER) -> list[Json]:
    """Oldest first."""
    requests = client.items(_REQUESTS, "listing certificate requests", fieldSelector=f"spec.signerName={signer}")
    return sorted(requests, key=lambda csr: (csr["metadata"]["creationTimestamp"], not is_issued(csr)))


def requesting_node(csr: Json) -> str | None:
    user: str = csr["spec"].get("username", "")
    return user[len(_NODE_USER) :] if user.startswith(_NODE_USER) else None


def is_pending(csr: Json) -> bool:
    return not any(condition(csr, verdict) for verdict in ("Approved", "Denied", "Failed"))


def is_issued(csr: Json) -> bool:
    return bool((csr.get("status") or {}).get("certificate"))


def why_unissued(csr: Json, cause: str | None) -> str:
    for verdict in ("Denied", "Failed"):
        if condition(csr, verdict):
            return f"is marked {verdict} ({explain(condition(csr, verdict))})"
    return f"is refused: {cause}" if cause else "is approved, but kube-controller-manager has not signed it"


def parsed(csr: Json) -> pkcs10.Request:
    return pkcs10.parse(base64.b64decode(csr["spec"]["request"]))


def is_hubs(csr: Json) -> bool:
    """yurthub asks the same signer, as the same user, for the names of the API."""
    try:
        return "kubernetes.default" in parsed(csr).dns_names
    except ValueError:
        return False


def objection(csr: Json, allowed: Mapping[str, Collection[str]]) -> str | None:
    """Why the request must not be approved. `allowed` maps each node to the names and addresses that it may have."""
    spec, node = csr["spec"], requesting_node(csr)
    if spec.get("signerName") != SIGNER:
        return f"its signer is not {SIGNER}"
    if node is None or "system:nodes" not in (spec.get("groups") or []):
        return "the requester is not a node"
    if node not in allowed:
        return "the requester is not among the given nodes"
    if set(spec.get("usages") or []) not in _USAGES:
        return f"its usages {spec.get('usages')} are not those of a server"
    try:
        request = parsed(csr)
    except ValueError as error:
        return str(error)
    if sorted(request.subject) != [("CN", _NODE_USER + node), ("O", "system:nodes")]:
        return f"its subject is not exactly O=system:nodes, CN={_NODE_USER}{node}"
    if not request.dns_names and not request.addresses:
        return "it has no alternative name"
    # A DNS name that is spelled like an address is not that address.
    foreign = [name for name in request.dns_names if name not in allowed[node] or is_address(name)]
    foreign += [str(address) for address in request.addresses if str(address) not in allowed[node]]
    if foreign:
        return f"it names {foreign[0][:253]!r}, but {node} may have only {', '.join(allowed[node])}"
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
        changes.note("approve", f"the certificate request {name} of {csr['spec'].get('username')}")
