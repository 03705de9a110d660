"""Which name servers the cluster may forward to: never loopback, and never itself."""

from __future__ import annotations

from ....module_utils.components.pieces.checks import is_address
from ....module_utils.host.inspection.facts import RESOLVER_FILES
from ...settings.roles import CONTROL_PLANE
from . import addresses
from .cluster import Cluster, Host


def _usable(server: str, cluster: Cluster) -> bool:
    if not is_address(server):
        return False
    address = addresses.address(server)
    return not (address.is_loopback or address.is_unspecified or server == cluster.dns_address)


def upstreams(cluster: Cluster, host: Host) -> list[str]:
    candidates = [cluster.settings.dns_upstreams, *(host.seen.facts.resolvers.get(path, []) for path in RESOLVER_FILES)]
    usable = ([server for server in servers if _usable(server, cluster)] for servers in candidates)
    return list(dict.fromkeys(next(filter(None, usable), [])))


def clean_file(cluster: Cluster, host: Host) -> str:
    """A resolver file of the host's that pods can use as it is, and that so follows DHCP."""
    if cluster.settings.dns_upstreams:
        return ""
    files = host.seen.facts.resolvers
    clean = (path for path in RESOLVER_FILES if files.get(path) and all(_usable(each, cluster) for each in files[path]))
    return next(clean, "")


def shared_upstreams(cluster: Cluster) -> list[str]:
    """For CoreDNS pods, which may run anywhere. The forward plugin takes at most 15."""
    hosts = (host for host in cluster.having(CONTROL_PLANE) if host.survey)
    return sorted({server for host in hosts for server in upstreams(cluster, host)})[:15]
