"""What a control-plane host does for the others: it renews the certificates in the grants, and judges requests."""

from __future__ import annotations

import time
from collections.abc import Iterator
from urllib.parse import quote

from ...agents import revocations
from ...agents.api import Api, Refused
from ...deadline import Deadline
from ...errors import SlipwayError
from ..system import files
from . import grants, hub_requests, kubelet_requests, leases
from .certificate import Certificate
from .grants import Grant
from .kubelet_requests import NODE_USER, Json
from .settings import DUE, Settings
from .signing import Signer

# A grant cannot make an administrator's certificate, or a user's, last longer.
NODE_SUBJECTS = (
    *("system:kube-proxy", "slipway:kube-router", "slipway:routes"),
    *("slipway:health-check", "slipway:metrics-guard", grants.USER),
)
ETCD_CLIENT = "kube-etcd-healthcheck-client"
KUBELET_CLIENT_SIGNER = "kubernetes.io/kube-apiserver-client-kubelet"
SIGNERS = (kubelet_requests.SIGNER, KUBELET_CLIENT_SIGNER, hub_requests.CLIENT_SIGNER)
# Of one pass, so that requests do not wait for a large cluster's certificates.
SIGNING_SECONDS = 20


class Issuer:
    def __init__(self, api: Api, settings: Settings) -> None:
        self._api, self._settings = api, settings

    def renew_grants(self) -> Iterator[str]:
        """Yields what it has done."""
        if not any(self._due(grant) for _live, grant in self._grants()):
            return
        patience, failures = Deadline(SIGNING_SECONDS), []
        with leases.held(self._api, leases.SIGNING, self._settings.name):
            for live, grant in self._grants():
                if not patience.remaining():
                    raise leases.Busy("More certificates are due.")
                try:
                    yield from self._renew(live, grant)
                except (SlipwayError, Refused) as failure:
                    failures.append(f"A certificate of {grant.name} cannot be renewed. {failure}")
        if failures:
            raise SlipwayError(failures[0])

    def _renew(self, live: Json, grant: Grant) -> Iterator[str]:
        now, life = time.time(), self._settings.life
        if new := {old: signer.renew(old, now, life) for old, signer in self._due(grant)}:
            after = Grant(grant.name, grant.addresses, grant.hub, [new.get(each, each) for each in grant.certificates])
            self.admit(grant.name, [*grant.fingerprints(), *after.fingerprints()])
            version = {"resourceVersion": live["metadata"]["resourceVersion"]}
            self._api.call(
                "PATCH", f"{grants.PATH}/{live['metadata']['name']}", {"metadata": version, "data": after.data()}
            )
            yield f"signed for {grant.name}: {', '.join(each.common_name for each in new)}"

    def _due(self, grant: Grant) -> list[tuple[Certificate, Signer]]:
        old = [each for each in grant.certificates if each.left(time.time(), self._settings.life) < DUE]
        # A long name is cut short there.
        of_etcd = (grant.name[:64], ETCD_CLIENT) if grant.name in self._settings.etcd_hosts else ()
        allowed = [(Signer(("ca",)), NODE_SUBJECTS), (Signer(("etcd/ca",)), of_etcd)] if old else []
        return [(each, by) for each in old for by, names in allowed if each.common_name in names and by.knows(each)]

    def admit(self, name: str, fingerprints: list[str], mark: str = "") -> None:
        """Under a name that was once deleted, only the certificates on record are valid."""
        policy, deleted = self.deletions()
        if name in deleted and deleted[name].certificates:
            revocations.publish(self._api, policy, {**deleted, name: deleted[name].admitting(fingerprints, mark)})

    def deletions(self) -> tuple[Json, revocations.Record]:
        policy = self._api.call("GET", f"{revocations.POLICIES}/{revocations.NAME}")
        return policy, revocations.merged(own_deletions(self._settings), revocations.record_in(policy))

    def _grants(self) -> list[tuple[Json, Grant]]:
        listed = self._api.call("GET", f"{grants.PATH}?labelSelector={quote(grants.LABEL)}", seconds=30)["items"]
        _policy, deleted = self.deletions()
        found = ((live, grant.without_revoked(deleted)) for live in listed if (grant := grants.read(live)))
        return [(live, grant) for live, grant in found if grant]

    def judge_requests(self, told: set[str]) -> Iterator[str]:
        """Yields what it has done. `told` keeps the requests that it has named as left pending."""
        listed = self._api.call("GET", f"{revocations.REQUESTS}?resourceVersion=0", seconds=30)["items"]
        pending = [
            csr
            for csr in filter(kubelet_requests.is_pending, listed)
            if csr["spec"]["signerName"] in SIGNERS and kubelet_requests.requesting_node(csr)
        ]
        granted = {grant.name: grant for _live, grant in self._grants()} if pending else {}
        told &= {csr["metadata"]["uid"] for csr in pending}
        for csr in pending:
            title = f"{csr['metadata']['name']} of {csr['spec']['username']}"
            if decision := decide(csr, granted, self._settings.service_address):
                yield from [f"{decision[0].lower()} {title}. {decision[1]}"] * self._tell(csr, *decision)
            elif csr["spec"]["signerName"] == kubelet_requests.SIGNER and csr["metadata"]["uid"] not in told:
                told.add(csr["metadata"]["uid"])
                allowed = {name: [name, *grant.addresses] for name, grant in granted.items()}
                yield f"left {title} pending, because {kubelet_requests.objection(csr, allowed)}"

    def _tell(self, csr: Json, kind: str, message: str) -> bool:
        # With the version that was judged, so that a request swapped since is not approved.
        own = {name: csr["metadata"][name] for name in ("uid", "resourceVersion")}
        path = f"{revocations.REQUESTS}/{quote(csr['metadata']['name'], safe='')}/approval"
        try:
            self._api.call("PATCH", path, {"metadata": own, "status": kubelet_requests.verdict(csr, kind, message)})
        except Refused as refusal:
            if refusal.status not in (404, 409):
                raise
            return False
        return True


def own_deletions(settings: Settings) -> revocations.Record:
    return revocations.parse(files.read_text(settings.deletions))


def decide(csr: Json, granted: dict[str, Grant], service_address: str) -> tuple[str, str] | None:
    """None leaves it to Kubernetes or to the operator, who may have reasons for a name that no host has."""
    name = kubelet_requests.requesting_node(csr) or ""
    if name not in granted:
        return None
    if _is_its_own(csr, granted[name], service_address):
        return "Approved", kubelet_requests.APPROVAL
    if taken := _of_others(csr, granted[name], granted):
        return "Denied", f"{name} asks for {taken[0][:253]}, which is another host's."
    return None


def _is_its_own(csr: Json, grant: Grant, service_address: str) -> bool:
    if not grant.addresses:
        return False
    if csr["spec"]["signerName"] == hub_requests.CLIENT_SIGNER:
        is_hubs = grant.hub == "token" and hub_requests.client_of(csr) == grant.name
        return is_hubs and hub_requests.client_objection(csr, grant.name, None) is None
    names = [grant.name, *grant.addresses]
    if grant.hub and kubelet_requests.is_hubs(csr):
        names = hub_requests.serving_names(grant.addresses[0], service_address)
    return kubelet_requests.objection(csr, {grant.name: names}) is None


def _of_others(csr: Json, own: Grant, granted: dict[str, Grant]) -> list[str]:
    try:
        request = kubelet_requests.parsed(csr)
    except ValueError:
        return []
    nodes = [value for kind, value in request.subject if kind == "CN" and value.startswith(NODE_USER)]
    others = {each for grant in granted.values() for each in (grant.name, *grant.addresses)}
    others -= {own.name, *own.addresses}
    named = [*request.dns_names, *map(str, request.addresses)]
    return [*(each for each in nodes if each != NODE_USER + own.name), *(each for each in named if each in others)]
