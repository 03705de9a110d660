"""Which hosts serve now, and which will once this run has changed them."""

from __future__ import annotations

from ...settings.roles import CONTROL_PLANE
from .cluster import Cluster, Host


def working(hosts: list[Host], component: str) -> list[Host]:
    """Those that serve now, then those that this run will bring to serve."""
    able = [host for host in hosts if host.serves(component) or (host.survey and host.selected)]
    return sorted(able, key=lambda host: not host.serves(component))


def api_servers(cluster: Cluster, check_mode: bool) -> list[Host]:
    """Those that will serve when the steps on the API begin. Only check mode can have none."""
    servers = working(cluster.having(CONTROL_PLANE), "kube-apiserver")
    return [host for host in servers if host.serves("kube-apiserver") or not check_mode]
