"""Refusals that concern addresses and ranges."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from ipaddress import ip_network
from typing import Any

from ....module_utils.pod_networks import CLUSTER_LINKS
from ...settings.inventory import listing
from ...settings.roles import LOADBALANCE
from ..model import addresses
from ..model.cluster import Cluster, Host
from . import past_checks, plugin_checks, proxy_checks

# By family: the shortest prefix that the API server takes for Services.
LARGEST_SERVICE_RANGE = {4: 12, 6: 108}
# By family: a route through a gateway with at most this prefix is a catch-all, as a VPN's 10.0.0.0/8 is.
CATCH_ALL = {4: 12, 6: 16}


def refusals(cluster: Cluster) -> Iterator[str]:
    if cluster.settings.network == "existing" and not (cluster.formed or cluster.restoring):
        yield (
            "slipway_network is existing, but there is no cluster of Slipway's yet whose network it could be. To take "
            "over a running cluster, use `adopt`. For a new one, set it to none, and to existing once yours runs."
        )
    yield from _ranges(cluster)
    yield from _overlaps(cluster)
    yield from _balancers(cluster)
    yield from past_checks.refusals(cluster)
    yield from plugin_checks.refusals(cluster)
    yield from proxy_checks.of_cluster(cluster)
    if cluster.settings.network == "bridge":
        yield from _one_subnet(cluster, "address")
        yield from _one_subnet(cluster, "second_address")


def _parsed(ranges: str) -> list[Any]:
    return [ip_network(each) for each in ranges.split(",")]


def _ranges(cluster: Cluster) -> Iterator[str]:
    settings = cluster.settings
    pod_ranges, service_ranges = _parsed(settings.pod_cidr), _parsed(settings.service_cidr)
    if [each.version for each in pod_ranges] != [each.version for each in service_ranges]:
        yield (
            f"slipway_pod_cidr {settings.pod_cidr} and slipway_service_cidr {settings.service_cidr} must have "
            "the same families, in the same order."
        )
        return
    for pods, services in zip(pod_ranges, service_ranges, strict=True):
        if pods.overlaps(services):
            yield f"slipway_pod_cidr {pods} overlaps slipway_service_cidr {services}. Choose separate ranges."
        if services.prefixlen < (largest := LARGEST_SERVICE_RANGE[services.version]):
            yield f"slipway_service_cidr {services} is too large for the API server. Use /{largest} or smaller."
        yield from _node_ranges(cluster, pods)
    services, dns = service_ranges[0], addresses.address(cluster.dns_address)
    if dns not in services or not services[1] < dns < services[-1]:
        yield f"slipway_dns_address {dns} must be inside slipway_service_cidr {services}, from its second address on."
    if cluster.dns_address in settings.dns_upstreams:
        yield f"slipway_dns_upstreams names {cluster.dns_address}, the cluster's own DNS, which would ask itself."


def _node_ranges(cluster: Cluster, pods: Any) -> Iterator[str]:
    variable = "node_prefix" if pods.version == 4 else "node_prefix_ipv6"
    prefix = getattr(cluster.settings, variable)
    nodes = sum(host.is_node for host in cluster.hosts.values())
    spare_bits = prefix - pods.prefixlen
    if spare_bits < 0 or 2**spare_bits < nodes:
        yield (
            f"slipway_pod_cidr {pods} is too small to give {nodes} nodes a /{prefix} each. "
            f"Use a larger range or a longer slipway_{variable}."
        )
    elif spare_bits > 16:
        yield f"slipway_{variable} {prefix} may be at most 16 more than the prefix of {pods}."


def _overlaps(cluster: Cluster) -> Iterator[str]:
    ranges = [
        (f"slipway_{name}", each)
        for name in ("pod_cidr", "service_cidr")
        for each in _parsed(getattr(cluster.settings, name))
    ]
    found = defaultdict(list)
    for host in cluster.surveyed:
        for network in _networks(cluster, host):
            for variable, ours in ranges:
                if not ours.overlaps(network) or _is_lived_with(cluster, host, variable, network):
                    continue
                if not (remnant := _remnant(host, network)):
                    found[variable, ours, network].append(host.name)
                elif host.selected:
                    yield f"{host.name}: within {variable} {ours}, {remnant}"
    consequence = "the cluster would cut off. Choose a range that is not in use"
    if cluster.settings.network == "existing":
        consequence = "the cluster would cut off, or let through firewalld or ufw. Give the host another network"
    for (variable, ours, network), hosts in found.items():
        yield (f"{listing(set(hosts))}: {variable} {ours} overlaps the host's network {network}, which {consequence}.")


def _is_lived_with(cluster: Cluster, host: Host, variable: str, network: Any) -> bool:
    """Calico's usual range holds many a site's subnet, and some plugins give pods that subnet's own addresses.

    But a firewall would be told to trust the pods' range, and with it all of the host's neighbours.
    """
    is_own = network in (_subnet(host, host.address), _subnet(host, host.second_address))
    opens_up = variable == "slipway_pod_cidr" and host.is_node and host.seen.firewall != "none"
    return cluster.settings.network == "existing" and is_own and not opens_up


def _remnant(host: Host, network: Any) -> str:
    """What an earlier cluster has left there, and how it goes."""
    facts = host.seen.facts
    routes = [
        each for each in facts.routes if each["destination"] != "default" and _parsed(each["destination"]) == [network]
    ]
    links = [each for each in facts.addresses if _subnet(host, each["address"]) == network]
    for name in (each["interface"] for each in (*links, *routes) if each["interface"].startswith(CLUSTER_LINKS)):
        # The kernel does not let go of tunl0.
        way = f"ip address flush {name}" if name == "tunl0" else f"ip link delete {name}"
        return f"the interface {name} is left from an earlier cluster. Run `{way}`, or reboot."
    if any(each["protocol"] == "bird" and not each["interface"] for each in routes):
        return f"the route {network} is left from Calico. Run `ip route flush proto bird`, or reboot."
    return ""


def _networks(cluster: Cluster, host: Host) -> set[Any]:
    facts = host.seen.facts
    # Once a host is a node, the pod network has interfaces and routes of its own there.
    # While it is being adopted, it is one already, and has no ledger yet.
    is_adopted = cluster.settings.network == "existing" and host.is_node and not past_checks.is_new(host)
    if "kubelet" in host.seen.host.ledger or is_adopted:
        return {_subnet(host, host.address), _subnet(host, host.second_address)} - {None}
    targets = {
        addresses.network(each["destination"]): each for each in facts.routes if each["destination"] != "default"
    }
    return {
        *(_subnet(host, link["address"]) for link in facts.addresses),
        *(
            each
            for each, route in targets.items()
            if each.prefixlen > (CATCH_ALL[each.version] if route["gateway"] else 7)
        ),
    }


def _subnet(host: Host, address: str) -> Any:
    link = host.link(address) if host.survey and address else None
    return addresses.subnet(link) if link else None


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
        if (subnet := _subnet(host, host.address)) and addresses.address(virtual_ip) not in subnet:
            yield f"{host.name}: slipway_virtual_ip {virtual_ip} is outside its subnet {subnet}. Choose one inside."


def _one_subnet(cluster: Cluster, kind: str) -> Iterator[str]:
    """Edge nodes may be elsewhere; their pods then reach only those of their own site."""
    nodes = {
        addresses.address(getattr(h, kind)): h
        for h in cluster.hosts.values()
        if h.is_node and h.yurt_mode != "edge" and getattr(h, kind)
    }
    # A subnet that holds the lowest and the highest address holds them all.
    ends = [bound(nodes, key=int) for bound in (min, max) if nodes]
    for address, host in nodes.items():
        subnet = _subnet(host, str(address))
        if far := next((end for end in ends if subnet and end not in subnet), None):
            yield (
                f"{host.name}: {nodes[far].name} ({far}) is outside its subnet {subnet}, and the bridge network routes "
                f"only within one. Set slipway_{kind} to addresses on a shared subnet, or set slipway_network to "
                "flannel."
            )
            return
