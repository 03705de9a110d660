"""Whether kube-proxy's mode suits its cluster, its host and its version."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils import layout, pod_networks
from ....module_utils.components.pieces import parts
from ....module_utils.components.worker import GUARD
from ....module_utils.host.reconcile.resources import Component
from ...settings.inventory import listing
from ..model.cluster import Cluster, Host

NFTABLES_KERNEL = [5, 13]
IPVS_DEPRECATED = (1, 35)


def of_cluster(cluster: Cluster) -> Iterator[str]:
    """About the mode `none`."""
    ledgers = {host.name: host.seen.host.ledger for host in cluster.surveyed}
    if cluster.settings.proxy_mode != "none":
        own = layout.certificate(GUARD)
        without = [name for name, ledger in ledgers.items() if GUARD in ledger and own in ledger[GUARD].files]
        if without and "proxy_mode" not in cluster.given:
            yield (
                f"{listing(without)}: slipway_proxy_mode is not set, but the cluster runs without kube-proxy. Set it "
                "to none again; or, to install kube-proxy, to iptables or nftables."
            )
        return
    if cluster.settings.network not in pod_networks.OPERATORS:
        yield (
            f"slipway_proxy_mode is none, but the network {cluster.settings.network} needs kube-proxy for Services. "
            "Set it to iptables or nftables; or set slipway_network to custom, with a network that replaces kube-proxy."
        )
    elif running := [name for name, ledger in ledgers.items() if "kube-proxy" in ledger]:
        yield (
            f"{listing(running)}: slipway_proxy_mode cannot change to none where kube-proxy is installed, since its "
            "rules would stay and send Services to pods that are gone. Set it to iptables or nftables."
        )
    if edge := [host.name for host in cluster.hosts.values() if host.yurt_mode == "edge"]:
        yield (
            f"{listing(edge)}: an edge node needs kube-proxy, which reads Services through its hub, but "
            "slipway_proxy_mode is none. Set it to iptables or nftables, or take the node out of yurt_edge."
        )


def refusals(cluster: Cluster, host: Host, components: list[Component]) -> Iterator[str]:
    proxy = next((each for each in components if each.name == "kube-proxy"), None)
    is_old = [] < host.seen.facts.kernel_version < NFTABLES_KERNEL
    if proxy is None or cluster.proxy_mode_on(host) != "nftables" or not is_old:
        return
    # Before 1.33 kube-proxy did not look at the kernel, so one may run there. It is left alone until it must change.
    is_settled = host.seen.version_of(proxy.name) == proxy.version and all(
        host.seen.host.digest(file.path) == file.digest for file in proxy.files if file.watched
    )
    if not (is_settled and host.serves(proxy.name)):
        is_own = "mode" in host.settings.kube_proxy_config
        setting = "mode in slipway_kube_proxy_config" if is_own else "slipway_proxy_mode"
        yield (
            f"{host.name}: kube-proxy's nftables mode needs Linux 5.13 or later, not {host.seen.facts.kernel_release}. "
            f"Install a newer kernel, or set {setting} to iptables."
        )


def warnings(cluster: Cluster) -> Iterator[str]:
    using = [host for host in cluster.surveyed if cluster.proxy_mode_on(host) == "ipvs"]
    if late := [host for host in using if parts.at_least(cluster.version_on(host, "kube-proxy"), *IPVS_DEPRECATED)]:
        is_own = any("mode" in host.settings.kube_proxy_config for host in late)
        yield (
            f"{listing(host.name for host in late)}: Kubernetes has deprecated kube-proxy's ipvs mode, and plans to "
            "turn it off in 1.40 and to remove it in 1.43. Set slipway_proxy_mode to nftables or iptables"
            + ", and take mode out of slipway_kube_proxy_config" * is_own
            + ". See docs/kube-proxy.md."
        )


def has_strict_arp(host: Host) -> bool:
    section = host.settings.kube_proxy_config.get("ipvs")
    return isinstance(section, dict) and section.get("strictARP") is True
