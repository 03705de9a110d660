"""What every CoreDNS of the cluster answers, wherever it runs, and the refusals of that."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ....module_utils import flags
from ....module_utils.components import coredns, dns_settings
from ....module_utils.components.pieces import corefile
from ...settings.inventory import listing
from ...settings.roles import CONTROL_PLANE
from ..model import keeping
from ..model.cluster import Cluster, Host
from .slices import Slice, slice_of

SETTINGS = ("dns_zones", "dns_hosts", "dns_extra")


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


def published(cluster: Cluster) -> dict[str, Any]:
    """`shared`, for the pods. A run without the hosts that would remember a change must not make one."""
    servers = cluster.having(CONTROL_PLANE)
    is_remembered = any(host.survey and host.selected for host in servers)
    staying = {} if is_remembered else keeping.on_hosts(servers, (*SETTINGS, "dns_port"))
    wanted = {**shared(cluster), "port": cluster.settings.dns_port}
    return {**wanted, **{name.removeprefix("dns_"): value for name, value in staying.items()}}


def _variables(cluster: Cluster) -> list[str]:
    return [f"slipway_{name}" for name in SETTINGS if getattr(cluster.settings, name)]


def memory(cluster: Cluster, host: Host) -> Slice:
    """For a control-plane host. Where CoreDNS runs on it, that component remembers."""
    # Once there, it also says that they are undone, against an edge node that has missed that.
    has_it = not host.seen.host.ledger.keys().isdisjoint(dns_settings.NAMES)
    is_changed = bool(_variables(cluster)) or cluster.settings.dns_port != coredns.POD_PORT
    is_needed = cluster.settings.dns_mode == "pod" and (has_it or is_changed)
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
