"""Which of yurthub's certificate requests may be approved. Its serving certificate can pose as the API."""

from __future__ import annotations

from .kubelet_requests import Json, parsed, spelled

CLIENT_SIGNER = "kubernetes.io/kube-apiserver-client"
API_NAMES = ("kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local")
OWN_ADDRESSES = ("127.0.0.1", "169.254.2.1")
_CLIENT_USAGES = {"digital signature", "key encipherment", "client auth"}


def serving_names(node_address: str, service_address: str) -> list[str]:
    return [*API_NAMES, *OWN_ADDRESSES, service_address, spelled(node_address)]


def client_of(csr: Json) -> str | None:
    """The node whose hub a request is for, if it has exactly a hub's subject and nothing else."""
    try:
        request = parsed(csr)
    except ValueError:
        return None
    subject = sorted(request.subject)
    if subject[1:] != [("O", "openyurt:yurthub"), ("O", "system:nodes")] or request.dns_names or request.addresses:
        return None
    kind, name = subject[0]
    return name[len("system:node:") :] if kind == "CN" and name.startswith("system:node:") else None


def client_objection(csr: Json, node: str, token_id: str | None) -> str | None:
    """The first request comes with this run's token, and a renewal from the node itself."""
    spec = csr["spec"]
    if spec.get("username") not in (f"system:node:{node}", *([f"system:bootstrap:{token_id}"] if token_id else [])):
        return f"its requester {spec.get('username')} is neither the node nor the holder of its join token"
    if not set(spec.get("usages") or []) <= _CLIENT_USAGES:
        return f"its usages {spec.get('usages')} are not those of a client"
    return None
