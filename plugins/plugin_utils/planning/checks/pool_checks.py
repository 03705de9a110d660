"""The addresses that an addon hands out, against those that the hosts and the cluster use."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from ipaddress import ip_interface
from typing import Any

from ....module_utils.components.pieces.checks import is_address
from ....module_utils.pod_networks import CLUSTER_LINKS
from ...settings.inventory import listing
from ...settings.pools import Span
from ..model.cluster import Cluster
from .proxy_checks import has_strict_arp

Pools = Mapping[str, list[str]]


def refusals(cluster: Cluster, pools: Pools) -> Iterator[str]:
    taken = _taken(cluster) if pools else {}
    families = {Span.of(each).first.version for each in cluster.settings.service_cidr.split(",")}
    for start, span in _spans(pools):
        if span.first.version not in families:
            yield f"{start} is IPv{span.first.version}, but slipway_service_cidr has no range of that family."
        elif clashes := [f"{text}, {whose}" for text, whose in taken.items() if span.overlaps(Span.of(text))]:
            more = f"; and {len(clashes) - 3} more" * (len(clashes) > 3)
            yield f"{start} overlaps {'; '.join(clashes[:3])}{more}. Choose addresses that nothing uses."


def warnings(cluster: Cluster, pools: Pools) -> Iterator[str]:
    nodes = {host.name for host in cluster.hosts.values() if host.is_node and host.yurt_mode != "edge"}
    subnets = {Span.of(str(link.network)) for name, link in _links(cluster) if name in nodes} if pools else set()
    for start, span in _spans(pools):
        if subnets and not any(subnet.holds(span) for subnet in subnets):
            yield f"{start} is not within a subnet of the nodes, so it is reached only if a router sends it to them."
    lax = [h.name for h in cluster.hosts.values() if cluster.proxy_mode_on(h) == "ipvs" and not has_strict_arp(h)]
    if pools and lax:
        yield (
            f"{listing(lax)}: in the mode ipvs, every node answers ARP for the addresses of {listing(pools)}. Put "
            "`ipvs: {strictARP: true}` in slipway_kube_proxy_config."
        )


def _spans(pools: Pools) -> Iterator[tuple[str, Span]]:
    for name, texts in pools.items():
        yield from ((f"slipway_addons: {name}: its pool {text}", Span.of(text)) for text in texts)


def _links(cluster: Cluster) -> Iterator[tuple[str, Any]]:
    """In the mode ipvs, kube-proxy puts the pool's addresses on an interface."""
    for host in cluster.surveyed:
        own = (each for each in host.seen.facts.addresses if not each["interface"].startswith(CLUSTER_LINKS))
        yield from ((host.name, ip_interface((each["address"], each["prefix"]))) for each in own)


def _taken(cluster: Cluster) -> dict[str, str]:
    """An address or a subnet -> what it is. A later word for the same one tells more."""
    settings, taken = cluster.settings, {}
    for _name, link in _links(cluster):
        # Nothing that ends in 0 or 255 is handed out anyway.
        ends = (link.network[0], link.network[-1]) if link.version == 4 and link.network.prefixlen < 31 else ()
        taken.update({str(end): f"an end of {link.network}" for end in ends if end.packed[-1] not in (0, 255)})
    for host in cluster.surveyed:
        taken.update({route["gateway"]: f"a router of {host.name}" for route in host.seen.facts.routes})
    taken.update({str(link.ip): f"an address of {name}" for name, link in _links(cluster)})
    for host in cluster.hosts.values():
        taken.update(dict.fromkeys((host.ansible_host, host.address), f"an address of {host.name}"))
    taken[settings.api_endpoint[0] if settings.api_endpoint else ""] = "slipway_api_endpoint"
    taken[settings.virtual_ip] = "slipway_virtual_ip"
    ranges = {
        each: f"slipway_{name}" for name in ("pod_cidr", "service_cidr") for each in getattr(settings, name).split(",")
    }
    return {**ranges, **{text: whose for text, whose in taken.items() if text and is_address(text)}}
