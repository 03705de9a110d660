"""Refusals of firewall rules that surely drop what the cluster needs, and that Slipway does not open itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ....module_utils import layout, pod_networks
from ....module_utils.agents import routes
from ....module_utils.components import coredns
from ...settings.inventory import listing
from ...settings.roles import CONTROL_PLANE, ETCD, LOADBALANCE
from ..model import addresses
from ..model.cluster import Cluster, Host
from . import packet_paths
from .packet_paths import Filter, Packet

KUBELET_PORT, KUBELET_HEALTH_PORT = 10250, 10248
# The packets of any other network may never meet these rules.
KNOWN_NETWORKS = ("bridge", *pod_networks.UPSTREAM)


def refusals(cluster: Cluster, examined: set[str]) -> Iterator[str]:
    """Of the connections that have one of the `examined` hosts at either end."""
    for host in cluster.surveyed if examined else ():
        if host.address and host.link() and not _awaits_prehook(cluster, host) and (found := filters_of(cluster, host)):
            dropped = defaultdict(list)
            for peer, purpose, packet in _needs(cluster, host):
                for each in found if host.name in examined or peer in examined else ():
                    if rule := each.dropping(packet):
                        dropped[each.command, rule, purpose].append(peer)
            yield from _messages(host, dropped)


def _messages(host: Host, dropped: dict[tuple[str, str, str], list[str]]) -> Iterator[str]:
    by_rule = defaultdict(list)
    for (command, rule, purpose), peers in dropped.items():
        by_rule[command, rule].append(f"{purpose} from {listing(set(peers), 3)}")
    for (command, rule), purposes in by_rule.items():
        yield (
            f"{host.name}: its firewall drops {'; '.join(purposes)}. The cause is `{rule}` in `{command}`. Accept "
            "that traffic before it or remove it, also in the file that restores the rules at boot."
        )


def _awaits_prehook(cluster: Cluster, host: Host) -> bool:
    """That may be how the operator opens the ports of a new host."""
    hooks = (hook for hook in cluster.settings.hooks if hook.type == "prehook" and hook.roles & host.roles)
    is_owed = host.seen.identity is None or any(event["type"] == "prehook" for event in host.seen.pending_hooks)
    return is_owed and any({"deploy", "join"} & set(hook.operations) for hook in hooks)


def is_of_usual_backend(found: Filter, host: Host) -> bool:
    """Whether the program iptables shows it, and so the cluster's rules are in the same table."""
    return f"tables-{host.seen.facts.iptables_backend} " in found.command


def filters_of(cluster: Cluster, host: Host) -> list[Filter]:
    """As they will be with Slipway's own rules."""
    found = []
    for each in packet_paths.filters(host.seen.facts.packet_filters):
        if is_of_usual_backend(each, host):
            if host.seen.firewall != "none":
                continue
            if each.hook == "forward":
                # Every known network accepts its pods at the end of this chain, and ours before a catch-all.
                each.policy = ""
                for rule in each.chains.get(each.entry, []):
                    if cluster.settings.network == "bridge" and routes.is_catch_all(rule.text):
                        rule.verdict = "accept"
        found.append(each)
    return found


def _needs(cluster: Cluster, host: Host) -> Iterator[tuple[str, str, Packet]]:
    """Who sends it, what it is, and the packet."""
    link = host.link() or {}
    subnet = addresses.subnet(link)
    for peers, protocol, port in _ports(cluster, host):
        # What an edge node sends may come from any address.
        for peer in (each for each in peers if each.name != host.name and each.address and each.yurt_mode != "edge"):
            interface = link["interface"] if addresses.address(peer.address) in subnet else None
            packet = Packet("input", peer.address, host.address, interface, None, protocol, port)
            yield peer.name, f"port {port}/{protocol}", packet
    if host.is_node:
        yield host.name, "the loopback", Packet("input", "127.0.0.1", "127.0.0.1", "lo", port=KUBELET_HEALTH_PORT)
    if host.is_node and cluster.settings.network in KNOWN_NETWORKS:
        yield from _pod_needs(cluster, host)


def _pod_needs(cluster: Cluster, host: Host) -> Iterator[tuple[str, str, Packet]]:
    bridge = routes.BRIDGE if cluster.settings.network == "bridge" else None
    ranges = cluster.settings.pod_cidr.split(",")
    ways = [(bridge, bridge)]
    if bridge and any(each.is_node and each is not host for each in cluster.hosts.values()):
        ways += [(interface := (host.link() or {})["interface"], bridge), (bridge, interface)]
    for pods in ranges:
        yield from ((pods, "forwarded traffic", Packet("forward", pods, pods, *way)) for way in ways)
    # The Services' addresses are then the host's own.
    if cluster.proxy_mode_on(host) == "ipvs":
        for protocol, address, port in (("tcp", cluster.service_range[1], 443), ("udp", cluster.dns_address, 53)):
            packet = Packet("input", ranges[0], str(address), bridge, None, protocol, port)
            yield ranges[0], f"port {port}/{protocol} of the Service at {address}", packet
    if CONTROL_PLANE in host.roles:
        for protocol, port in _served_to_pods(cluster):
            packet = Packet("input", ranges[0], host.address, bridge, None, protocol, port)
            yield ranges[0], f"port {port}/{protocol}", packet


def _served_to_pods(cluster: Cluster) -> list[tuple[str, int]]:
    return [("tcp", layout.API_PORT), *([("udp", coredns.HOST_PORT)] if cluster.settings.dns_mode == "binary" else [])]


def _ports(cluster: Cluster, host: Host) -> Iterator[tuple[list[Host], str, int]]:
    servers = cluster.having(CONTROL_PLANE)
    # Only the few essential hosts are checked against every node.
    nodes = [each for each in cluster.hosts.values() if each.is_node] if host.essential else servers
    if CONTROL_PLANE in host.roles:
        yield from ((nodes, protocol, port) for protocol, port in _served_to_pods(cluster))
        yield cluster.having(LOADBALANCE), "tcp", layout.API_PORT
    if ETCD in host.roles:
        yield servers, "tcp", layout.ETCD_CLIENT_PORT
        yield cluster.having(ETCD), "tcp", layout.ETCD_PEER_PORT
    if LOADBALANCE in host.roles:
        yield nodes, "tcp", cluster.settings.loadbalancer_port
    if host.is_node and host.yurt_mode != "edge":
        yield servers, "tcp", KUBELET_PORT
        if (network := pod_networks.UPSTREAM.get(cluster.settings.network)) and network.peer_port:
            yield nodes, *network.peer_port
