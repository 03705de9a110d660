"""What the pods of Flannel and Calico need of a node, and what they make on it."""

from __future__ import annotations

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class PodNetwork:
    # The name in its CNI configuration, with which the rules of port mappings are marked.
    cni_name: str
    # Between nodes, as a protocol and a number.
    peer_port: tuple[str, int] | None = None
    # The TCP ports without which its pod does not run.
    listens: tuple[int, ...] = ()
    # Patterns of interfaces. A tunnel is the kernel's own, and only gets an address.
    links: tuple[str, ...] = ()
    tunnel: str = ""
    # Of its routes into the pod range.
    route_protocols: tuple[str, ...] = ()
    # How the names of its chains begin, and the comments of its rules in other chains.
    chains: tuple[str, ...] = ()
    comments: tuple[str, ...] = ()
    # Of nftables.
    tables: tuple[str, ...] = ()
    # How the names of chains begin that look like kube-proxy's, and are the operator's.
    spared_chains: tuple[str, ...] = ()


# The values of slipway_network with which the operator chooses the plugin, so that its needs are not known.
OPERATORS = ("custom", "existing", "none")
# It has every Service's address in kube-proxy's mode ipvs.
IPVS_LINK = "kube-ipvs0"
# How the names begin of the interfaces of pod networks, kube-proxy and NodeLocal DNS. They outlive their cluster.
CLUSTER_LINKS = (
    *("cni0", "flannel", "tunl0", "vxlan.calico", "vxlan-v6.calico", "wireguard.cali", "wg-v6.cali", "cilium_"),
    *("antrea-", "kube-", "weave", "nodelocaldns", "slipway0"),
)
# It may be kube-router.
EXISTING = PodNetwork("slipway", spared_chains=("KUBE-ROUTER-", "KUBE-POD-FW-", "KUBE-NWPLCY-"))
# Its agent takes all else away itself.
BRIDGE = PodNetwork("slipway")
UPSTREAM = {
    "flannel": PodNetwork(
        cni_name="cbr0",
        peer_port=("udp", 8472),
        listens=(8081,),
        links=("cni0", "flannel.*", "flannel-*"),
        route_protocols=("boot",),
        chains=("FLANNEL-",),
        tables=("flannel-ipv4", "flannel-ipv6"),
    ),
    "calico": PodNetwork(
        cni_name="k8s-pod-network",
        peer_port=("tcp", 179),
        listens=(179, 9099),
        links=("*.calico", "*.cali"),
        tunnel="tunl0",
        route_protocols=("bird", "80"),
        chains=("cali-",),
        comments=("cali:",),
        tables=("calico", "calico-arp"),
    ),
}


def peer_ports(network: str) -> list[str]:
    """As a firewall names them."""
    port = UPSTREAM.get(network, BRIDGE).peer_port
    return [f"{port[1]}/{port[0]}"] if port else []


def is_interface_name(text: str) -> bool:
    """Calico also takes patterns."""
    return bool(re.fullmatch(r"[\w.-]+", text))
