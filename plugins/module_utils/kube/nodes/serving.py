"""Approval of the requests that kubelets make for their serving certificates."""

from __future__ import annotations

from urllib.parse import quote

from ...host.renewal.kubelet_requests import APPROVAL, SIGNER, verdict
from ..api.changes import Changes
from ..api.client import Client
from ..api.objects import Json, condition
from ..api.readiness import explain
from ..api.refusals import ApiError

_REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"


def list_requests(client: Client, signer: str = SIGNER) -> list[Json]:
    """Oldest first."""
    requests = client.items(_REQUESTS, "listing certificate requests", fieldSelector=f"spec.signerName={signer}")
    return sorted(requests, key=lambda csr: (csr["metadata"]["creationTimestamp"], not is_issued(csr)))


def is_issued(csr: Json) -> bool:
    return bool((csr.get("status") or {}).get("certificate"))


def why_unissued(csr: Json, cause: str | None) -> str:
    for kind in ("Denied", "Failed"):
        if condition(csr, kind):
            return f"is marked {kind} ({explain(condition(csr, kind))})"
    return f"is refused: {cause}" if cause else "is approved, but kube-controller-manager has not signed it"


def approve(client: Client, changes: Changes, csr: Json) -> None:
    name = csr["metadata"]["name"]
    # The body carries the uid and version that were checked, so a request swapped since is not approved.
    body = {**csr, "apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest"}
    body["status"] = verdict(csr, "Approved", APPROVAL)
    try:
        client.request("PUT", f"{_REQUESTS}/{quote(name, safe='')}/approval", f"approving the request {name}", body)
    except ApiError as error:
        if error.status not in (404, 409):
            raise
    else:
        changes.note("approve", f"the certificate request {name} of {csr['spec'].get('username')}")
