"""Who each component is: one certificate, with the least that it needs."""

from __future__ import annotations

import dataclasses
import functools

from ....module_utils import layout
from ....module_utils.components.worker import RENEWED
from ....module_utils.host.renewal import grants
from ....module_utils.scraping import TARGETS, serving_identity
from ...pki import authority
from ...pki.certificates import Leaf
from ...settings.roles import CONTROL_PLANE, ETCD, LOADBALANCE
from ..specs import anonymous
from .cluster import Cluster, Host

BOTH = ("server", "client")
OF_A_NODE = ("kube-proxy", "kube-router", "node-guard", "renewal", "routes")
CLIENTS = (
    Leaf("admin", "ca", "kubernetes-admin", ("system:masters",)),
    Leaf("apiserver-kubelet-client", "ca", "kube-apiserver-kubelet-client"),
    Leaf("controller-manager", "ca", "system:kube-controller-manager"),
    Leaf("scheduler", "ca", "system:kube-scheduler"),
    Leaf("kube-proxy", "ca", "system:kube-proxy"),
    # It stands in for the certificate above on a node without kube-proxy.
    Leaf("node-guard", "ca", "system:kube-proxy"),
    Leaf("kube-router", "ca", "slipway:kube-router"),
    Leaf("coredns", "ca", "slipway:coredns"),
    Leaf("dns-endpoints", "ca", "slipway:dns-endpoints"),
    Leaf("metrics-guard", "ca", "slipway:metrics-guard"),
    Leaf("renewal", "ca", grants.USER),
    Leaf("revocations", "ca", "slipway:revocations"),
    Leaf("routes", "ca", "slipway:routes"),
    *(Leaf(anonymous.leaf_name(name), "ca", "slipway:health-check") for name in ("haproxy", "local-proxy")),
    Leaf("front-proxy-client", "front-proxy-ca", "front-proxy-client"),
    Leaf("etcd/healthcheck-client", "etcd/ca", "kube-etcd-healthcheck-client"),
)


def leaves(cluster: Cluster, host: Host) -> dict[str, Leaf]:
    """By the path of the certificate. A host gets those that its components ask for."""
    own = {host.node_name, host.address}
    found = []
    if CONTROL_PLANE in host.roles:
        found.append(
            Leaf("apiserver", "ca", "kube-apiserver", (), ("server",), tuple(sorted({*own, *cluster.api_names})))
        )
        scraped = (name for name, target in TARGETS.items() if target.authenticates)
        found += [Leaf(serving_identity(name), "ca", name, (), ("server",), tuple(sorted(own))) for name in scraped]
        if cluster.manages_etcd:
            found.append(Leaf("apiserver-etcd-client", "etcd/ca", "kube-apiserver-etcd-client"))
    if ETCD in host.roles:
        # etcd's gateway dials its own server with the serving certificate, so that is a client's too.
        found.append(Leaf("etcd/server", "etcd/ca", host.node_name, (), BOTH, (*sorted(own), "127.0.0.1", "localhost")))
        found.append(Leaf("etcd/peer", "etcd/ca", host.node_name, (), BOTH, tuple(sorted(own))))
    return {**_clients(host.node_name), **{layout.certificate(leaf.name): leaf for leaf in found}}


@functools.cache
def _clients(node_name: str) -> dict[str, Leaf]:
    # The group says whose it is, so that it can be refused once that node is deleted.
    group = (f"slipway:node:{node_name}",)
    found = (dataclasses.replace(leaf, groups=group) if leaf.name in OF_A_NODE else leaf for leaf in CLIENTS)
    return {layout.certificate(leaf.name): leaf for leaf in found}


def kubelet_leaves(host: Host) -> dict[str, Leaf]:
    """What the kubelet would ask for, by the path at which it reads them. Each is named by its one file."""
    subject = f"system:node:{host.node_name}", ("system:nodes",)
    names = tuple(filter(None, (host.node_name, host.address, host.second_address)))
    client, serving = layout.KUBELET_CLIENT_CERTIFICATE, layout.KUBELET_SERVING_CERTIFICATE
    return {
        client: Leaf(RENEWED[client], "ca", *subject),
        serving: Leaf(RENEWED[serving], "ca", *subject, ("server",), names),
    }


def fetches_as_itself(cluster: Cluster, host: Host) -> bool:
    """Its renewed certificates. A mere node does so as its kubelet, and a control-plane host as the administrator."""
    if CONTROL_PLANE in host.roles or not cluster.settings.renew_certificates:
        return False
    is_balancer = LOADBALANCE in host.roles and host.survey is not None
    return ETCD in host.roles or (is_balancer and bool(anonymous.check_identity(cluster, host, "haproxy")))


def trust_paths(cluster: Cluster, host: Host) -> list[str]:
    """Keys go to control-plane hosts only."""
    paths = {*([layout.CA] if host.is_node else []), *([layout.ETCD_CA] if ETCD in host.roles else [])}
    if (ETCD in host.roles and cluster.settings.expose_metrics) or fetches_as_itself(cluster, host):
        # Its guard asks the API for the nodes, or its renewals come from there.
        paths.add(layout.CA)
    if CONTROL_PLANE in host.roles:
        paths |= {*authority.paths(cluster.manages_etcd), layout.ETCD_CA}
    return sorted(paths)
