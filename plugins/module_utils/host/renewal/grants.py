"""What the inventory has given each host, as a run records it in the API: a ConfigMap that hosts can only read.

It holds no secret. The control-plane hosts renew the certificates in it, and the host fetches its own from there.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from typing import Any

from ...agents import revocations
from . import certificate
from .certificate import Certificate
from .kubelet_requests import is_address

# It cannot be deleted, and has nothing else that a node should not read.
NAMESPACE = "kube-public"
PATH = f"/api/v1/namespaces/{NAMESPACE}/configmaps"
LABEL = "slipway.k8s/renewal"
FORMAT = "1"
USER = "slipway:renewal"


@dataclass(frozen=True)
class Grant:
    name: str
    # Those that its kubelet may serve at. A host that is no node has none.
    addresses: list[str]
    # How its hub gets its client certificate, if it has one.
    hub: str
    certificates: list[Certificate]

    def data(self) -> dict[str, str]:
        pems = "".join(each.pem for each in sorted(self.certificates, key=lambda each: each.lineage))
        own = {"name": self.name, "addresses": " ".join(self.addresses), "hub": self.hub}
        return {"format": FORMAT, **own, "certificates": pems}

    def newest(self, own: Certificate) -> Certificate | None:
        return next((each for each in self.certificates if each.lineage == own.lineage), None)

    def fingerprints(self) -> list[str]:
        """Of those that are refused under a name that was once deleted, unless they are on record."""
        return [revocations.fingerprint(each.pem) for each in self.certificates if revocations.is_a_nodes(each.pem)]

    def without_revoked(self, deleted: revocations.Record) -> Grant | None:
        """A restore of older data brings back the grants of machines that have been deleted since."""
        if self.name not in deleted:
            return self
        own = [each for each in self.certificates if revocations.is_a_nodes(each.pem)]
        revoked = [each for each in own if not deleted[self.name].admits(revocations.fingerprint(each.pem))]
        valid = [each for each in self.certificates if each not in revoked]
        return None if revoked == own else replace(self, certificates=valid)


def object_name(name: str) -> str:
    """A node's name may take all the room that there is for an object's."""
    return f"slipway-renewal-{name if len(name) <= 200 else hashlib.sha256(name.encode()).hexdigest()}"


def read(live: dict[str, Any]) -> Grant | None:
    """None if it is not as a run writes it."""
    data = live.get("data") or {}
    if data.get("format") != FORMAT or live["metadata"]["name"] != object_name(data.get("name", "")):
        return None
    held = certificate.all_in(data.get("certificates", ""))
    return Grant(data["name"], [*filter(is_address, data.get("addresses", "").split())], data.get("hub", ""), held)
