"""A node's part in enforcing NetworkPolicies."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils.components import network_policy
from ..model import enforcement
from ..model.cluster import Cluster, Host
from .slices import Slice, slice_of


def slices(cluster: Cluster, host: Host) -> Iterator[Slice]:
    if enforcement.runs_on(cluster, host):
        yield slice_of("network_policy", network_policy, _spec(cluster, host))
    elif host.seen.host.ledger.keys() & network_policy.NAMES:
        yield slice_of("network_policy", network_policy, network_policy.Spec())


def _spec(cluster: Cluster, host: Host) -> network_policy.Spec:
    network = cluster.settings.network
    return network_policy.Spec(
        version=cluster.version_on(host, network_policy.PROGRAM),
        node_name=host.node_name,
        address=host.address,
        # Also on an edge node. Through the hub, the node itself would need the right to read every pod.
        endpoint=cluster.endpoint,
        service_cidr=cluster.settings.service_cidr,
        python=host.seen.facts.python,
        extra_args=host.settings.kube_router_args,
        edge_bridge=enforcement.BRIDGES[network] if host.yurt_mode == "edge" else "",
        keeps_addresses=network == "bridge",
    )
