"""Hosts whose SELinux Slipway cannot serve, and nodes whose pods nothing will confine."""

from __future__ import annotations

from collections.abc import Iterator

from ...settings.inventory import listing
from ..model.cluster import Cluster, Host
from ..plan import Controller
from ..specs.preparation_specs import obstacle_to_package


def refusals(cluster: Cluster, controller: Controller) -> Iterator[str]:
    for host in cluster.surveyed:
        if host.roles and host.selected:
            yield from _unservable(cluster, host, controller)


def _unservable(cluster: Cluster, host: Host, controller: Controller) -> Iterator[str]:
    policy = host.seen.facts.selinux_policy
    if host.seen.facts.selinux != "enforcing" or not policy:
        return
    # One that already runs under its policy must still be able to leave, and to be mended.
    if not policy["has_unconfined"] and not host.seen.formed:
        yield (
            f"{host.name}: SELinux is enforcing, and its policy has no unconfined services, as Kubernetes' programs "
            "are. Use the targeted or default policy, with `semodule --enable unconfined`."
        )
    elif cluster.confines(host) and not policy["has_containers"] and (why := _obstacle(host, controller)):
        yield f"{host.name}: SELinux is enforcing, and its policy has no rules for containers. {why}"


def _obstacle(host: Host, controller: Controller) -> str:
    """And the way out. Nothing if the run will install the rules."""
    policy, pieces = host.seen.facts.selinux_policy, controller.payload.get(host.name, [])
    if not policy["package"]:
        return "Use a policy that has the module container, and enable it with `semodule --enable container`."
    return obstacle_to_package(policy["package"], policy["obstacle"], pieces, bundling_host="has SELinux")


def warnings(cluster: Cluster) -> Iterator[str]:
    if cluster.left_unconfined:
        yield (
            f"{listing(cluster.left_unconfined)}: SELinux does not confine the pods there, nor on new nodes. Read "
            "docs/selinux.md, and set slipway_confine_pods to true or false."
        )
    nodes = [host for host in cluster.surveyed if host.has_our_runtime]
    if names := [host.name for host in nodes if host.seen.facts.apparmor_lacks_parser]:
        yield (
            f"{listing(names)}: the kernel has AppArmor, but apparmor_parser is missing, so containerd confines no "
            "pod. Install the package apparmor, and restart containerd."
        )
