"""Keeping the newest backup of each kind on two control-plane hosts, so that the loss of one loses none."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ....module_utils.agents import backup
from ...settings.roles import CONTROL_PLANE
from ..model import backup_policy
from ..model.cluster import Cluster, Host
from ..plan import Plan, Work

HOLDERS = 2
ATTEMPTS_KEPT = 3


def kept_of(cluster: Cluster, name: str) -> int | None:
    """How many of its kind a host keeps. Trying one day after another must not push out what the first replaced."""
    counts = {backup.BEFORE_RESTORE: None, backup.BEFORE_UPGRADE: ATTEMPTS_KEPT, backup.BEFORE_ADOPTION: ATTEMPTS_KEPT}
    return counts.get(backup.kind_of(name), backup_policy.of(cluster).keep)


def add(plan: Plan) -> None:
    servers = [host for host in plan.cluster.having(CONTROL_PLANE) if host.survey and _is_member(plan, host)]
    leaving = {host.name for host in plan.leaving}
    for name, holders in _newest(plan).items():
        names = {host.name for host in holders}
        takers = [host for host in servers if host.selected and host.name not in names]
        # Each host's timer makes its own, so one lacks them only until the next is due.
        if backup.kind_of(name) == backup.SCHEDULED and not names & leaving:
            takers = [host for host in takers if host.seen.identity is None]
        lacking = max(0, HOLDERS - sum(host.name in names for host in servers))
        # Which member's old data is best shows only during the restore.
        is_open = plan.cluster.restoring and backup.kind_of(name) == backup.BEFORE_RESTORE
        if sources := [host for host in holders if host.selected][: None if is_open else 1]:
            for host in takers[:lacking]:
                _add_copy(plan, name, sources, host)


def _is_member(plan: Plan, host: Host) -> bool:
    is_joining = "credentials" in plan.host_steps.get(host.name, ())
    return is_joining or (host.seen.identity or {}).get("id") == plan.cluster.id


def _newest(plan: Plan) -> dict[str, list[Host]]:
    """Name -> the hosts that have it, or will; first the one whose etcd has come furthest."""
    hosts = [host for host in plan.hosts.values() if host.essential and host.survey and _is_member(plan, host)]
    holders = defaultdict(list)
    for host in sorted(hosts, key=lambda host: -(host.seen.etcd_status or {}).get("revision", 0)):
        for name in {*host.seen.backups, *_planned(plan, host)}:
            holders[name].append(host)
    newest = {backup.kind_of(name): name for name in sorted(holders)}
    return {name: holders[name] for kind, name in newest.items() if kind not in ("", backup.DURING_RESTORE)}


def _planned(plan: Plan, host: Host) -> Iterator[str]:
    steps = plan.host_steps.get(host.name, {})
    if "upgrade_backup" in steps:
        yield steps["upgrade_backup"].arguments["name"]
    if host.seen.has_etcd_data and "restore_unpack" in steps and not host.seen.before_restore:
        yield steps["restore_unpack"].arguments["keep_as"]["name"]
    if "recover_unpack" in steps:
        yield steps["recover_unpack"].arguments["keep_as"]["name"]
    if host.name in plan.helpers.get("backup_host", ()) and plan.cluster_steps["backup"].arguments.get("keep"):
        yield plan.cluster_steps["backup"].arguments["name"]


def _add_copy(plan: Plan, name: str, sources: list[Host], target: Host) -> None:
    def step(host: Host, kind: str, field: str) -> Work:
        # A host must not be cleaned while its backups are nowhere else, nor a restore stay unfinished for a copy.
        new = Work(
            {field: []}, separable=True, halts=bool(plan.leaving), best_effort=plan.cluster.restoring, can_wait=True
        )
        return plan.host_steps.setdefault(host.name, {}).setdefault(kind, new)

    among = [source.name for source in sources]
    for source in sources:
        offer = step(source, "backup_offer", "names").arguments
        offer.update(names=sorted({*offer["names"], name}), among={**offer.get("among", {}), name: among})
    taking = step(target, "backup_take", "copies")
    taking.arguments["copies"].append({"hosts": among, "name": name, "keep": kept_of(plan.cluster, name)})
    taking.reasons.append(f"take a copy of {name} from {' or '.join(among)}")
