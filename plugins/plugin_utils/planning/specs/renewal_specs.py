"""What a host needs to keep its certificates valid with no run: its service, and its grant in the API."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

from ....module_utils import layout
from ....module_utils.agents.revocations import is_a_nodes
from ....module_utils.components import control_plane, coredns, renewal
from ....module_utils.host.reconcile.probes import Resolves, to_record
from ....module_utils.host.reconcile.resources import Component, Peers
from ....module_utils.host.services.ways import Reaches
from ...pki import certificates
from ...settings.roles import CONTROL_PLANE, ETCD
from ..model import identities
from ..model.cluster import Cluster, Host
from ..plan import Work
from .slices import Slice, slice_of

# They have no peers to ask, but should not all be away at once.
LEADER_ELECTED = ("kube-controller-manager", "kube-scheduler")


def service(cluster: Cluster, host: Host, components: list[Component]) -> Slice:
    """`components` are the host's others."""
    signs = CONTROL_PLANE in host.roles
    spec = renewal.Spec(
        node_name=host.node_name,
        enabled=cluster.settings.renew_certificates,
        life=round(cluster.settings.certificate_life),
        leaves=list(identities.leaves(cluster, host)),
        servers=_servers(cluster, host),
        identity="admin" if signs else renewal.NAME if identities.fetches_as_itself(cluster, host) else "",
        members={each.name: gate for each in components if (gate := _gate(cluster, host, each))},
        etcd_hosts=[member.node_name for member in cluster.having(ETCD)] if signs else [],
        service_address=str(cluster.service_range[1]) if signs else "",
        python=host.seen.facts.python,
    )
    return slice_of(renewal.NAME, renewal, spec)


def _servers(cluster: Cluster, host: Host) -> list[str]:
    if CONTROL_PLANE in host.roles:
        return [control_plane.LOCAL_API]
    if host.is_node:
        return [cluster.endpoint]
    direct = (layout.url(server.address, layout.API_PORT) for server in cluster.having(CONTROL_PLANE))
    return list(dict.fromkeys([layout.url(*cluster.outside_endpoint), *direct]))


def _gate(cluster: Cluster, host: Host, component: Component) -> dict[str, Any]:
    """Nothing for one that needs no turn. etcd needs no restart, and a node's proxy serves only that node."""
    peers, ways = component.peers, []
    if component.name == "coredns" and CONTROL_PLANE in host.roles:
        name = f"kubernetes.default.svc.{cluster.settings.dns_domain}"
        others = [each.address for each in cluster.having(CONTROL_PLANE) if each.name != host.name]
        peers = Peers([Resolves(address, coredns.HOST_PORT, name) for address in others], min(1, len(others)))
    elif component.name in LEADER_ELECTED:
        peers = Peers([], 0)
    elif component.name == "kube-apiserver":
        way = urlsplit(cluster.endpoint)
        ways = [
            Reaches(way.hostname or "", way.port or 443, host.address, layout.API_PORT, layout.CA, *control_plane.ADMIN)
        ]
    if peers is None or component.name in ("etcd", "local-proxy"):
        return {}
    return {"probes": [*map(to_record, peers.probes)], "needed": peers.needed, "ways": [*map(dataclasses.asdict, ways)]}


def grant(cluster: Cluster, host: Host, steps: Mapping[str, Work]) -> dict[str, Any]:
    """With the certificates that the host keeps. Those that this run signs are added by `with_issued`."""
    if not (cluster.settings.renew_certificates and (host.is_node or identities.fetches_as_itself(cluster, host))):
        return {}
    credentials, leaving = steps.get("credentials"), {name for work in steps.values() for name in work.removes}
    replaced = {leaf["name"] for leaf in credentials.arguments.get("leaves", ())} if credentials else set()
    owned = {path for name, entry in host.seen.host.ledger.items() if name not in leaving for path in entry.files}
    kept = [
        path for path, leaf in identities.leaves(cluster, host).items() if path in owned and leaf.name not in replaced
    ]
    own = {
        "addresses": [each for each in (host.address, host.second_address) if each and host.is_node],
        "hub": host.settings.yurthub_bootstrap if host.yurt_mode else "",
        "certificates": [],
        "signs": CONTROL_PLANE in host.roles,
    }
    return with_issued(own, (host.seen.certificates[path] for path in kept if path in host.seen.certificates))


def with_issued(own: dict[str, Any], pems: Iterable[str]) -> dict[str, Any]:
    """A kubelet asks for its own, and a control-plane host signs all that are not a node's."""
    if not own:
        return own
    sound = (pem for pem in pems if certificates.expiry(pem) and "system:nodes" not in certificates.groups(pem))
    return {**own, "certificates": [*own["certificates"], *(p for p in sound if not own["signs"] or is_a_nodes(p))]}
