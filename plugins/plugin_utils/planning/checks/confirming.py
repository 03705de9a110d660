"""Whether each machine is the host that the inventory means, and whether the cluster can be worked on at all.

These refusals stand alone: all else that would be said rests on what they find untrue.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ....module_utils.components.pieces.checks import is_address
from ...settings.inventory import listing
from ..model.cluster import Cluster, Host


def refusals(cluster: Cluster) -> list[str]:
    return [*unfinished_restore(cluster), *mistaken(cluster, cluster.surveyed)]


def unfinished_restore(cluster: Cluster) -> Iterator[str]:
    begun = {host.name: backup for host in cluster.surveyed if (backup := host.seen.unfinished_restore)}
    if begun and not cluster.restoring:
        yield (
            f"{listing(begun)}: a restore is unfinished, so the etcd members may hold different data. Finish the "
            f"restore: run `restore` again, with {min(begun.values())}."
        )
    if recovering := [
        host.name for host in cluster.surveyed if host.seen.unfinished_recovery and not cluster.restoring
    ]:
        yield f"{listing(recovering)}: a recovery is unfinished. Run `recover` again, which finishes it."


def outdated(hosts: Iterable[Host]) -> Iterator[str]:
    """For operations that do not join such members again, and would take them for healthy ones."""
    if names := [host.name for host in hosts if host.outdated]:
        yield f"{listing(names)}: etcd's data there is from before a restore or a recovery. Run `site` first."


def mistaken(cluster: Cluster, hosts: Iterable[Host]) -> Iterator[str]:
    """A host whose first run went nowhere has nothing to lose, and may become another."""
    for host in hosts:
        record = host.seen.identity
        if not (record and record["id"] == cluster.id and (host.seen.formed or host.seen.has_etcd_data)):
            continue
        if record["node_name"] != host.node_name:
            yield (
                f"{another_machine(host)} Correct its address, or take {host.name} out of the inventory. If this is "
                f"the machine meant: slipway_node_name cannot change from {record['node_name']} to {host.node_name} "
                f"while it is in the cluster, so set it to {record['node_name']}."
            )
        elif host.seen.facts.addresses and (moved := _moved(cluster, host, record["address"])):
            yield f"{host.name}: {moved}"


def taken_names(cluster: Cluster) -> Iterator[str]:
    """A second kubelet by a live Node's name would start that Node's pods once more."""
    for host in (host for host in cluster.surveyed if host.selected and host.is_node and host.seen.identity is None):
        if address := namesake_at(cluster, host):
            yield (
                f"{host.name}: the Node {host.node_name} is Ready at {address}, which is another machine. Correct "
                "this host's address, or give it another slipway_node_name. To replace that Node, `delete` it first."
            )


def another_machine(host: Host) -> str:
    record = host.seen.identity or {}
    return f"{host.name}: the machine says that it is {record['node_name']}, not {host.node_name}."


def is_another(host: Host) -> bool:
    return bool(host.survey and host.seen.identity and host.seen.identity["node_name"] != host.node_name)


def namesake_at(cluster: Cluster, host: Host) -> str:
    """The address of a Ready Node with the host's name, if all says that this is another machine."""
    node = (cluster.nodes or {}).get(host.node_name)
    if not (node and node["ready"] and node["address"]):
        return ""
    if host.survey:
        # A machine that has moved still reports as the Node. A clone of it does not.
        if host.seen.boot_id and host.seen.boot_id == node.get("boot_id"):
            return ""
        own = [each["address"] for each in host.seen.facts.addresses]
    else:
        own = [each for each in (host.settings.address, host.ansible_host) if is_address(each)]
    return str(node["address"]) if own and node["address"] not in own else ""


def _moved(cluster: Cluster, host: Host, old: str) -> str:
    is_alone = host.essential and not any(host.roles & other.roles for other in cluster.essential if other is not host)
    anew = "`backup` and `cleanup` the cluster, and `restore` it" if is_alone else "`delete` the host, and add it again"
    if host.address != old:
        back = f"Set it to {old}" if host.link(old) else f"Give the machine {old} again and set it to that"
        return (
            f"slipway_address cannot change from {old} to {host.address} while the host is in the cluster. {back}; "
            f"or, to move it, {anew}."
        )
    if host.link() is None:
        own = ", ".join(each["address"] for each in host.seen.facts.addresses)
        return (
            f"its address in the cluster is {old}, but its interfaces have {own}. Give the machine {old} again; or, "
            f"to move it, {anew}."
        )
    return ""
