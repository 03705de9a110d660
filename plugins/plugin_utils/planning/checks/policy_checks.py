"""What must be settled before NetworkPolicies are enforced, and what to say where they are not."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from ....module_utils.components.network_policy import PROGRAM
from ...settings.inventory import listing
from ..model import enforcement
from ..model.cluster import Cluster, Host
from . import firewall_checks
from .packet_paths import Packet

WAY_OUT = "set slipway_network_policy to false"
CHOICE = "Read docs/network-policy.md, and set slipway_network_policy to true or false."


def refusals(cluster: Cluster) -> Iterator[str]:
    is_stated = "network_policy" in cluster.given
    is_demanded = is_stated and enforcement.is_wanted(cluster)
    if is_demanded and not enforcement.has_begun(cluster) and enforcement.bundle_lacks_it(cluster):
        yield f"slipway_network_policy is true, but slipway_bundle lacks kube-router. Make it again, or {WAY_OUT}."
    getting = _getting_it(cluster)
    for host in getting:
        yield from (f"{host.name}: {obstacle}, or {WAY_OUT}." for obstacle in _obstacles(cluster, host))
    if is_stated or not (getting and enforcement.is_live(cluster)):
        return
    is_first = not enforcement.has_begun(cluster)
    if is_first and (names := _policies(cluster)):
        yield (
            f"The cluster holds NetworkPolicies that Slipway has not enforced so far, and enforcing them may cut "
            f"traffic, also that to DNS: {names}. {CHOICE}"
        )
    # Also a node that the first run has left out. One that has never been proved is still being set up.
    in_use = [host for host in getting if is_first or ("kubelet" in host.seen.host.ledger and not host.seen.unproved)]
    yield from (f"{each} {CHOICE}" for each in _overtaken(cluster, in_use))


def warnings(cluster: Cluster) -> Iterator[str]:
    """For a run. A cluster that is not meant to enforce any is left in peace until it holds one."""
    settings, why_not = cluster.settings, enforcement.of(cluster).why_not
    if why_not and (enforcement.is_wanted(cluster) or _policies(cluster)):
        yield from shortfall(cluster)
    if settings.network == "calico" and not settings.network_policy:
        yield "slipway_network_policy is false, but Calico enforces NetworkPolicies all the same."
    yield from _overtaken(cluster, _getting_it(cluster))


def shortfall(cluster: Cluster) -> Iterator[str]:
    """Where nothing enforces them now."""
    by, why_not = enforcement.of(cluster)
    names = f" The cluster holds {names}." if (names := _policies(cluster)) else ""
    if why_not:
        yield f"Slipway enforces no NetworkPolicy in this cluster: {why_not}.{names}"
    elif by == PROGRAM and (bare := [h.name for h in cluster.surveyed if h.is_node and not enforcement.has_it(h)]):
        yield f"{listing(bare)}: no NetworkPolicy is enforced there until `site` has installed kube-router.{names}"


def _policies(cluster: Cluster) -> str:
    held = enforcement.held(cluster)
    return ", ".join(held["names"]) + " and more" * held["more"] if held else ""


def _getting_it(cluster: Cluster) -> list[Host]:
    nodes = cluster.surveyed if enforcement.of(cluster).by == PROGRAM else []
    return [host for host in nodes if host.is_node and host.selected and not enforcement.has_it(host)]


def _obstacles(cluster: Cluster, host: Host) -> Iterator[str]:
    facts = host.seen.facts
    if any(each["program"] == PROGRAM for each in facts.listeners):
        yield "a kube-router runs there that Slipway did not install, and two would undo each other's rules. Remove it"
    chains = (each["chain"] for each in facts.packet_filters.get("nftables", []) if "chain" in each)
    families = ["ip6" if ":" in each else "ip" for each in cluster.settings.pod_cidr.split(",")]
    native = {
        f"`{chain['family']} filter`"
        for chain in chains
        if chain["table"] == "filter" and chain["family"] in families and chain.get("hook") in ("input", "forward")
    }
    if native and facts.iptables_backend == "nft":
        yield (
            f"its nftables table {listing(native)} has rules that iptables cannot read, and kube-router would write "
            "that table anew without them. Give your table another name"
        )


def _overtaken(cluster: Cluster, hosts: list[Host]) -> Iterator[str]:
    """kube-router accepts what the policies allow, ahead of all other rules in iptables' table."""
    found = {host.name: rule for host in hosts if (rule := next(_rules_against_pods(cluster, host), None))}
    if found:
        yield (
            f"{listing(found)}: with kube-router, the traffic of a node's own pods no longer meets your iptables "
            f"rules there, such as {found[min(found)]}."
        )


def _rules_against_pods(cluster: Cluster, host: Host) -> Iterator[str]:
    for each in firewall_checks.filters_of(cluster, host):
        for packet in _packets_of_pods(cluster) if firewall_checks.is_of_usual_backend(each, host) else ():
            yield from (f"`{rule}` in `{each.command}`" for rule in each.may_drop(packet))


def _packets_of_pods(cluster: Cluster) -> Iterator[Packet]:
    bridge = enforcement.BRIDGES[cluster.settings.network]
    for pods, protocol in itertools.product(cluster.settings.pod_cidr.split(","), ("tcp", "udp")):
        anywhere = "::/0" if ":" in pods else "0.0.0.0/0"
        yield from (Packet(hook, pods, anywhere, bridge, None, protocol) for hook in ("forward", "input"))
        yield Packet("forward", anywhere, pods, None, bridge, protocol)
