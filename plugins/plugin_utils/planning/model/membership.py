"""Who is in etcd, who must join it, and whether it keeps its quorum."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from ....module_utils.components.etcd import quorum
from ...settings.inventory import listing
from ...settings.roles import ETCD
from ..plan import Work
from . import epochs
from .cluster import Cluster, Host


def voters(cluster: Cluster) -> dict[str, str]:
    """Address -> name. From etcd itself, or from the hosts' record while no member runs."""
    if cluster.etcd_members is not None:
        return {address: each["name"] for address, each in cluster.etcd_members.items() if not each["learner"]}
    members = (cluster.record or {}).get("members", {})
    present = {name: each for name, each in members.items() if not epochs.lost_since(each, cluster.epoch)}
    return {member["address"]: name for name, member in present.items() if ETCD in member["roles"]}


def why_join(cluster: Cluster, host: Host) -> str | None:
    if not cluster.formed or cluster.restoring or ETCD not in host.roles or host.survey is None:
        return None
    if host.outdated:
        return "its data is from before the cluster was restored or recovered"
    if host.address not in voters(cluster):
        return "it is not a member"
    if host.seen.etcd_damage:
        return f"its data is damaged ({host.seen.etcd_damage})"
    if host.seen.has_etcd_data:
        return None
    return f"{disk}, which has its data, is not mounted" if (disk := absent_disk(host)) else "it has lost its data"


def outdating(cluster: Cluster, host: Host) -> Work:
    """It has no reasons unless the member is outdated and does not know."""
    origin = host.seen.etcd_origin
    if not (host.outdated and origin) or origin["outdated_by"] or cluster.restoring:
        return Work({})
    meant = {"cluster_id": cluster.id, "node_name": host.node_name, "cluster": origin["cluster"]}
    return Work({**meant, "epoch": cluster.epoch}, ["stop its outdated etcd member"])


def absent_disk(host: Host) -> str:
    store = host.survey.host.stores.get("etcd") if host.survey else None
    return store.absent_disk if store else ""


def names_at(cluster: Cluster, addresses: Collection[str]) -> dict[str, str]:
    """What the members must still be called when they are removed."""
    return {address: name for address, name in voters(cluster).items() if address in addresses}


def holding_data(cluster: Cluster) -> list[Host]:
    """The voters that answered and can serve; those that do serve come first."""
    hosts = [host for host in cluster.having(ETCD) if host.survey and not why_join(cluster, host)]
    return sorted(hosts, key=lambda host: not host.serves("etcd"))


def refusals(cluster: Cluster) -> Iterator[str]:
    if not (cluster.formed and cluster.manages_etcd and cluster.key_holders) or cluster.restoring:
        return
    able = {host.address for host in holding_data(cluster) if host.serves("etcd") or host.selected}
    if len(able) < quorum(len(voters(cluster))):
        yield _no_quorum(cluster, sorted(voters(cluster).keys() - able), len(able))
        return
    for host in (host for host in cluster.having(ETCD) if host.survey and host.selected and host.seen.etcd_lacks_room):
        yield (
            f"{host.name}: etcd's data is damaged ({host.seen.etcd_damage}). To rebuild it, make room: "
            f"{host.seen.etcd_lacks_room}."
        )
    joining = [host for host in cluster.having(ETCD) if host.selected and why_join(cluster, host)]
    if joining and (absent := voters(cluster).keys() - able - {host.address for host in joining}):
        yield (
            f"{listing(host.name for host in joining)}: etcd admits no member while {names(cluster, absent)} "
            "is down. Bring that back, or `delete` it."
        )


def _no_quorum(cluster: Cluster, absent: list[str], able: int) -> str:
    """`recover` may lose the last writes, and `restore` all since the backup, so that is the order of the ways out."""
    causes, recoverable = [], 0
    for address in absent:
        host = next((each for each in cluster.having(ETCD) if each.address == address), None)
        lost = host and why_join(cluster, host)
        recoverable += not lost or bool(host and absent_disk(host))
        if host is None or not host.listed_roles:
            causes.append(f"{voters(cluster)[address] or address} is not in the inventory")
        elif lost:
            causes.append(f"{host.name}: {lost}")
        else:
            causes.append(f"{host.name} is {'stopped and left out by --limit' if host.survey else 'unreachable'}")
    is_enough = able + recoverable >= quorum(len(voters(cluster)))
    # Outdated members may be all that is on record, while one that is away is the whole cluster.
    is_enough |= bool(recoverable) and any(host.outdated for host in cluster.surveyed)
    has_data = any(host.seen.has_etcd_data and not host.seen.etcd_damage for host in cluster.surveyed)
    last = "`recover`" if has_data else "`restore`"
    way_out = f"Bring them into the run; only if they are lost, use {last}." if is_enough else f"Use {last}."
    return f"{names(cluster, absent)}: etcd has no quorum without these ({'; '.join(causes)}). {way_out}"


def restart_refusals(cluster: Cluster, steps: Mapping[str, Mapping[str, Work]]) -> Iterator[str]:
    """Restarts come after repairs and joins, so those count."""
    members = cluster.having(ETCD)
    up = {host.address for host in members if host.serves("etcd") or (host.survey and host.selected)}
    size = len(up | voters(cluster).keys()) if cluster.formed else len(members)
    if len(up) - 1 >= min(quorum(size), size - 1):
        return
    serving = {host.name: steps.get(host.name, {}) for host in members if host.serves("etcd")}
    causes = {
        "etcd is due for a restart, but": [
            name for name, own in serving.items() if "etcd" in own and own["etcd"].restarts
        ],
        "the kernel's settings are to change, but etcd": [
            name for name, own in serving.items() if any("spared_by" in work.arguments for work in own.values())
        ],
    }
    for cause in filter(causes.get, causes):
        yield (
            f"{listing(causes[cause])}: {cause} cannot spare a member while "
            f"{names(cluster, voters(cluster).keys() - up)} is down. Bring that back, or undo the change."
        )


def removal_refusals(cluster: Cluster, leaving: Collection[str]) -> Iterator[str]:
    """`leaving` are addresses."""
    members = voters(cluster).keys()
    if not members & set(leaving):
        return
    healthy = {host.address for host in holding_data(cluster) if host.serves("etcd")}
    staying = members - set(leaving)
    if not staying:
        yield f"{names(cluster, members)}: etcd would have no member left. To take the cluster down, use `cleanup`."
    elif len(healthy) < quorum(len(members)):
        yield (
            f"{names(cluster, members - healthy)}: etcd has no quorum while these are down, so it cannot change. "
            "Bring them back; if they are lost, first use `recover`."
        )
    elif len(healthy & staying) < quorum(len(staying)):
        yield (
            f"{names(cluster, members & set(leaving))}: without these etcd would have no quorum, since "
            f"{names(cluster, staying - healthy)} is down. Bring that back, or delete it first."
        )


def removal_order(cluster: Cluster, leaving: Collection[str]) -> list[str]:
    """Dead members first: each of those makes the quorum easier to hold."""
    healthy = {host.address for host in holding_data(cluster) if host.serves("etcd")}
    return sorted(leaving, key=lambda address: (address in healthy, address))


def names(cluster: Cluster, addresses: Collection[str]) -> str:
    return listing(host.name if (host := cluster.find(address)) else address for address in addresses)
