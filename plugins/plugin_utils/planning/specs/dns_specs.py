"""What every CoreDNS of the cluster answers, wherever it runs, and the refusals of that."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ....module_utils import flags
from ....module_utils.components import coredns, dns_settings
from ....module_utils.components.pieces import corefile
from ...settings.inventory import listing
from ...settings.roles import CONTROL_PLANE
from ..model.cluster import Cluster, Host
from .slices import Slice, slice_of


def shared(cluster: Cluster) -> dict[str, Any]:
    """Fields of `coredns.Spec`."""
    settings = cluster.settings
    return {
        "domain": settings.dns_domain,
        "zones": settings.dns_zones,
        "hosts": settings.dns_hosts,
        "extra": settings.dns_extra,
        "pod_cidr": settings.pod_cidr,
        "service_cidr": settings.service_cidr,
        "service_address": cluster.dns_address,
    }


def _variables(cluster: Cluster) -> list[str]:
    return [f"slipway_dns_{name}" for name in ("zones", "hosts", "extra") if getattr(cluster.settings, f"dns_{name}")]


def memory(cluster: Cluster) -> Slice:
    """For a control-plane host. Where CoreDNS runs on it, that component remembers."""
    is_needed = cluster.settings.dns_mode == "pod" and bool(_variables(cluster))
    return slice_of("dns_settings", dns_settings, dns_settings.Spec(is_needed))


def _runs_coredns(cluster: Cluster, host: Host) -> bool:
    return host.yurt_mode == "edge" or (CONTROL_PLANE in host.roles and cluster.settings.dns_mode == "binary")


def refusals(cluster: Cluster) -> Iterator[str]:
    if not (variables := _variables(cluster)):
        return
    settings = cluster.settings
    servers = [host for host in cluster.hosts.values() if _runs_coredns(cluster, host)]
    content = corefile.Content(settings.dns_domain, [], settings.dns_zones, settings.dns_hosts, settings.dns_extra, [])
    own = coredns.own_servers(cluster.dns_address, (host.address for host in servers))
    yield from corefile.clashes(content, own, "slipway_dns_")
    if names := [host.name for host in servers if "conf" in flags.given("coredns", host.settings.coredns_args)]:
        yield (
            f"{listing(names)}: slipway_coredns_args has `conf`, and with a Corefile of your own CoreDNS would not see "
            f"{listing(variables)}. Keep one of the two."
        )
