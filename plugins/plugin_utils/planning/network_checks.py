"""Refusals that concern addresses and ranges."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network

from ..settings.inventory import listing
from ..settings.roles import LOADBALANCE
from .model import Cluster, Host


def refusals(cluster: Cluster) -> Iterator[str]:
    yield from _ranges(cluster)
    yield from _overlaps(cluster)
    yield from _balancers(cluster)
    yield from _one_subnet(cluster)


def _ranges(cluster: Cluster) -> Iterator[str]:
    settings = cluster.settings
    pods, services = IPv4Network(settings.pod_cidr), IPv4Network(settings.service_cidr)
    if pods.overlaps(services):
        yield f"slipway_pod_cidr {pods} overlaps slipway_service_cidr {services}. Choose separate ranges."
    if services.prefixlen < 12:
        yield f"slipway_service_cidr {services} is too large for the API server. Use /12 or smaller."
    nodes = sum(host.is_node for host in cluster.hosts.values())
    spare_bits = settings.node_prefix - pods.prefixlen
    if spare_bits < 0 or 2**spare_bits < nodes:
        yield (
            f"slipway_pod_cidr {pods} is too small to give {nodes} nodes a /{settings.node_prefix} each. "
            "Use a larger range or a longer slipway_node_prefix."
        )
    elif spare_bits > 16:
        yield f"slipway_node_prefix {settings.node_prefix} may be at most 16 more than the prefix of {pods}."
    if not services[1] < IPv4Address(cluster.dns_address) < services[-1]:
        yield (
            f"slipway_dns_address {cluster.dns_address} must be inside slipway_service_cidr {services}, "
            "from its second address on."
        )
    if cluster.dns_address in settings.dns_upstreams:
        yield f"slipway_dns_upstreams names {cluster.dns_address}, the cluster's own DNS, which would ask itself."


def _overlaps(cluster: Cluster) -> Iterator[str]:
    settings = cluster.settings
    ranges = {
        "slipway_pod_cidr": IPv4Network(settings.pod_cidr),
        "slipway_service_cidr": IPv4Network(settings.service_cidr),
    }
    found = defaultdict(list)
    for host in cluster.surveyed:
        for network in _networks(host):
            for variable, ours in ranges.items():
                if ours.overlaps(network):
                    found[variable, network].append(host.name)
    for (variable, network), hosts in found.items():
        yield (
            f"{listing(set(hosts))}: {variable} {ranges[variable]} overlaps the host's network {network}, "
            "which the cluster would cut off. Choose a range that is not in use."
        )


def _networks(host: Host) -> set[IPv4Network]:
    facts = host.seen.facts
    # Once a host is a node, the pod network has interfaces and routes of its own there.
    links = [host.link()] if "kubelet" in host.seen.host.ledger else facts.addresses
    networks = {
        IPv4Network((link["address"], link["prefix"]), strict=False)
        for link in links
        if link and ":" not in link["address"]
    }
    if "kubelet" not in host.seen.host.ledger:
        routes = (route for route in facts.routes if route["destination"] != "default")
        targets = {IPv4Network(route["destination"], strict=False): route for route in routes}
        # A wide route through a gateway, such as a VPN's 10.0.0.0/8, is a catch-all like the default one.
        networks |= {target for target, route in targets.items() if target.prefixlen > (12 if route["gateway"] else 7)}
    return networks


def _subnet(host: Host) -> IPv4Network | None:
    link = host.link() if host.survey else None
    return IPv4Network((link["address"], link["prefix"]), strict=False) if link else None


def _balancers(cluster: Cluster) -> Iterator[str]:
    balancers, virtual_ip = cluster.having(LOADBALANCE), cluster.settings.virtual_ip
    if not virtual_ip:
        if len(balancers) > 1 and not cluster.settings.api_endpoint:
            yield (
                f"{listing(host.name for host in balancers)}: several balancers need a shared address. "
                "Set slipway_virtual_ip to a free address in their subnet."
            )
        return
    if not balancers:
        yield f"slipway_virtual_ip is {virtual_ip}, but the group loadbalance has no host to hold it."
    for host in cluster.hosts.values():
        if host.address == virtual_ip:
            yield f"{host.name}: slipway_virtual_ip {virtual_ip} is this host's own address. Choose a free one."
    for host in balancers:
        if (subnet := _subnet(host)) and IPv4Address(virtual_ip) not in subnet:
            yield f"{host.name}: slipway_virtual_ip {virtual_ip} is outside its subnet {subnet}. Choose one inside."


def _one_subnet(cluster: Cluster) -> Iterator[str]:
    nodes = sorted(
        (host for host in cluster.hosts.values() if host.is_node and host.address),
        key=lambda host: IPv4Address(host.address),
    )
    if cluster.settings.network != "bridge" or len(nodes) < 2:
        return
    # A subnet that holds the lowest and the highest address holds them all.
    for host in nodes:
        subnet = _subnet(host)
        for other in (nodes[0], nodes[-1]):
            if subnet and IPv4Address(other.address) not in subnet:
                yield (
                    f"{host.name}: {other.name} ({other.address}) is outside its subnet {subnet}, and the bridge "
                    "network routes only within one. Set slipway_address to addresses on a shared subnet, or set "
                    "slipway_network to none and install an overlay network as an addon."
                )
                return
