"""Which of a kubelet's requests for a serving certificate may be approved, by a run or by a control-plane host."""

from __future__ import annotations

import base64
import ipaddress
from collections.abc import Collection, Mapping
from typing import Any

from . import pkcs10

Json = dict[str, Any]

SIGNER = "kubernetes.io/kubelet-serving"
NODE_USER = "system:node:"
APPROVAL = "The requester, subject and alternative names match the inventory."
_USAGES = ({"digital signature", "server auth"}, {"digital signature", "key encipherment", "server auth"})


def requesting_node(csr: Json) -> str | None:
    user: str = csr["spec"].get("username", "")
    return user[len(NODE_USER) :] if user.startswith(NODE_USER) else None


def is_pending(csr: Json) -> bool:
    return not any(each.get("type") in ("Approved", "Denied", "Failed") for each in _conditions(csr))


def verdict(csr: Json, kind: str, message: str) -> Json:
    """The `status` of the request once it is Approved or Denied."""
    own = {"type": kind, "status": "True", "reason": f"Slipway{kind}", "message": message}
    return {"conditions": [*_conditions(csr), own]}


def _conditions(csr: Json) -> list[Json]:
    return (csr.get("status") or {}).get("conditions") or []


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
    if sorted(request.subject) != [("CN", NODE_USER + node), ("O", "system:nodes")]:
        return f"its subject is not exactly O=system:nodes, CN={NODE_USER}{node}"
    if not request.dns_names and not request.addresses:
        return "it has no alternative name"
    # A DNS name that is spelled like an address is not that address.
    foreign = [name for name in request.dns_names if name not in allowed[node] or is_address(name)]
    foreign += [str(address) for address in request.addresses if str(address) not in allowed[node]]
    if foreign:
        return f"it names {foreign[0][:253]!r}, but {node} may have only {', '.join(allowed[node])}"
    return None


def spelled(address: str) -> str:
    """In the one way in which requests have it."""
    return str(ipaddress.ip_address(address)) if is_address(address) else address


def is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True
