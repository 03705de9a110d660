"""What would keep the pods of Flannel or Calico from serving a node."""

from __future__ import annotations

from collections.abc import Iterator
from ipaddress import ip_address, ip_network

from ....module_utils import pod_networks
from ...settings.inventory import listing
from ..model.cluster import Cluster, Host

# By family: the prefix of the blocks that Calico gives its nodes.
CALICO_BLOCK = {4: 26, 6: 122}


def refusals(cluster: Cluster) -> Iterator[str]:
    if cluster.settings.network not in pod_networks.UPSTREAM:
        return
    # No finding on a running node stands in the way of a `delete`, a `reboot` or a `restore`.
    audits = cluster.changes_versions and not cluster.restoring
    for host in (each for each in _nodes(cluster) if each.selected):
        is_new = "kubelet" not in host.seen.host.ledger
        problems = [
            *(_interface(cluster, host) if is_new or audits else ()),
            *(_ports(cluster, host) if is_new else ()),
        ]
        yield from (f"{host.name}: {problem}" for problem in problems)
    if cluster.settings.network == "calico" and not cluster.formed:
        yield from _calico_blocks(cluster)
        yield from _firewalld(cluster)


def warnings(cluster: Cluster) -> Iterator[str]:
    if cluster.settings.network != "calico":
        return
    # A cluster that already runs so must still be able to grow and to be mended.
    if cluster.formed:
        yield from _firewalld(cluster)
    links = (host.link(each) for host in _nodes(cluster) for each in (host.address, host.second_address) if ":" in each)
    found = [(link["address"], link["prefix"]) for link in links if link]
    subnets = {ip_network(each, strict=False) for each in found}
    is_split = len(subnets) > 1 and any(ip_address(each) not in subnet for subnet in subnets for each, _own in found)
    if is_split and not cluster.settings.network_manifests:
        yield (
            "The nodes are on several IPv6 subnets, and Calico does not tunnel IPv6. The routers between them need "
            "routes to the pods, as from peering with Calico over BGP."
        )


def _nodes(cluster: Cluster) -> list[Host]:
    return [host for host in cluster.surveyed if host.is_node]


def _firewalld(cluster: Cluster) -> Iterator[str]:
    if names := [host.name for host in _nodes(cluster) if host.seen.firewall == "firewalld"]:
        yield (
            f"{listing(names)}: firewalld is active, and Calico does not support it, since their rules may interfere. "
            "Run `systemctl disable --now firewalld`, and guard the hosts with Calico's own policies."
            + ("" if cluster.formed else " Or choose another slipway_network.")
        )


def _interface(cluster: Cluster, host: Host) -> Iterator[str]:
    """Flannel takes its addresses of both families from one interface, and so does Calico if one is named."""
    settings = cluster.settings
    name = settings.network_interface
    if settings.network == "calico" and not pod_networks.is_interface_name(name):
        return
    if not name and settings.network == "flannel" and host.address:
        name = (host.link() or {}).get("interface", "")
    addresses = host.seen.facts.addresses
    has = {ip_address(each["address"]).version for each in addresses if each["interface"] == name}
    needs = {ip_network(each).version for each in settings.pod_cidr.split(",")}
    # A node without a second address has a refusal of its own.
    if name and (lacks := needs - has) and (settings.network_interface or host.second_address):
        yield (
            f"{settings.network.title()} would use the interface {name}, where the host has no IPv{min(lacks)} "
            f"address. It has addresses on {listing({each['interface'] for each in addresses})}. "
            "Check slipway_network_interface."
        )


def _ports(cluster: Cluster, host: Host) -> Iterator[str]:
    """The operator's own manifests may name others."""
    settings = cluster.settings
    needed = () if settings.network_manifests else pod_networks.UPSTREAM[settings.network].listens
    taken = {each["port"]: each["program"] for each in host.seen.facts.listeners if each["protocol"] == "tcp"}
    for port in (each for each in needed if each in taken):
        yield (
            f"{settings.network.title()} needs port {port}/tcp, but {taken[port] or 'another program'} listens there. "
            "Stop it, or move it to another port."
        )


def _calico_blocks(cluster: Cluster) -> Iterator[str]:
    for pods in () if cluster.settings.network_manifests else map(ip_network, cluster.settings.pod_cidr.split(",")):
        if pods.prefixlen > (block := CALICO_BLOCK[pods.version]):
            yield f"slipway_pod_cidr {pods} is smaller than one of Calico's blocks, a /{block}. Use a larger range."
