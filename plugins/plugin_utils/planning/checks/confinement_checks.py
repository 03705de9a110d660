"""Hosts whose SELinux Slipway cannot serve, and nodes whose pods nothing will confine."""

from __future__ import annotations

from collections.abc import Iterator

from ...settings.inventory import listing
from ..model.cluster import Cluster, Host


def refusals(cluster: Cluster) -> Iterator[str]:
    for host in cluster.surveyed:
        if host.roles and host.selected:
            yield from _unservable(host)


def _unservable(host: Host) -> Iterator[str]:
    policy = host.seen.facts.selinux_policy
    if host.seen.facts.selinux != "enforcing" or not policy:
        return
    if not policy["has_unconfined"]:
        yield (
            f"{host.name}: SELinux is enforcing, and its policy has no unconfined services, as Kubernetes' programs "
            "are. Use the targeted or default policy, with `semodule --enable unconfined`."
        )
    elif _has_our_runtime(host) and not policy["has_containers"] and not policy["package"]:
        yield (
            f"{host.name}: SELinux is enforcing, and its policy has no rules for containers. Use a policy that has the "
            "module container, and enable it with `semodule --enable container`."
        )


def warnings(cluster: Cluster) -> Iterator[str]:
    nodes = [host for host in cluster.surveyed if _has_our_runtime(host)]
    if names := [host.name for host in nodes if host.seen.facts.apparmor_lacks_parser]:
        yield (
            f"{listing(names)}: the kernel has AppArmor, but apparmor_parser is missing, so containerd confines no "
            "pod. Install the package apparmor, and restart containerd."
        )


def _has_our_runtime(host: Host) -> bool:
    return host.is_node and not host.settings.runtime_endpoint
