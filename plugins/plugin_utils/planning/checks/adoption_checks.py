"""Refusals of hosts that are kubeadm's, and of a cluster that `adopt` has not finished."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils.host.records.adoption import COMMITTED, MOVED
from ...settings.inventory import listing
from ..model.cluster import Cluster


def unadopted(cluster: Cluster) -> Iterator[str]:
    hosts = [host.name for host in cluster.surveyed if host.roles and host.seen.has_kubeadm]
    if hosts and not cluster.formed:
        yield (
            f"{listing(hosts)}: these are in a cluster that kubeadm or Kubespray has built. To take it over, run "
            "`adopt`, first with --check. For a new cluster on these hosts, first run `kubeadm reset` on each."
        )


def unfinished(cluster: Cluster, stages: tuple[str, ...]) -> Iterator[str]:
    """`stages` are those that the operation can work in."""
    hosts = [host for host in cluster.surveyed if host.seen.adoption]
    # The first host that commits decides for all.
    can_return = all(host.seen.adoption != COMMITTED for host in hosts)
    if hosts and (MOVED if can_return else COMMITTED) not in stages:
        yield (
            f"{listing(host.name for host in hosts)}: `adopt` has begun on these, and is not finished. Run it again"
            + ", or with `-e slipway_adopt_back=true` to go back to kubeadm" * can_return
            + "."
        )
