"""Planning `restore`: put the backup's data under every etcd member, and then converge a cluster that is stopped."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from datetime import UTC, datetime
from os.path import basename
from typing import Any

from ....module_utils.agents.backup import BEFORE_RESTORE, name_of
from ....module_utils.components import etcd_fence
from ....module_utils.components.backup_schedule import PASSPHRASE
from ....module_utils.tasks.backups.restore import DISPLACED
from ...artifacts.version_table import minor
from ...pki import authority
from ...settings.inventory import listing
from ...settings.roles import CONTROL_PLANE, ETCD
from ...settings.values import version_key
from ..adoption import objects
from ..checks import cluster_checks
from ..model import backup_policy, keeping
from ..model.cluster import Answers, Cluster, Host
from ..model.records import record_for
from ..model.restored import as_restored
from ..plan import Backup, Controller, Plan, Work
from ..specs import data_folders
from ..work import rekeying
from . import converging, saving

# More than any cluster writes. Counted from 1970, each restore ends above every revision that a client has seen.
REVISIONS_PER_SECOND = 100_000
API_STEPS = ("cluster_access", "nodes", "dns", "metrics_services", "policy_warning", "verify")


def plan(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    problems += cluster_checks.unconfirmed(cluster, "restore replaces all of the cluster's data with the backup's")
    if not cluster.settings.backup_file:
        problems.append("slipway_backup_file is not set. Name the archive to restore.")
    backup = controller.backup or _on_hosts(cluster, problems)
    if backup is None:
        return Plan(cluster)
    restored = as_restored(cluster, backup)
    refusals = list(_refusals(cluster, restored, backup))
    problems += refusals
    if refusals:
        return Plan(cluster)
    options = {"origin": dict(backup.origin)}
    result = converging.converge(restored, answers, controller, problems, API_STEPS, key_options=options)
    result.heading = f"restore {_title(backup)}"
    for host in cluster.surveyed if backup.origin else ():
        # An etcd host stores no passphrase. The control plane has a copy of the best member's archive.
        if (fault := (host.seen.named_backup or {}).get("fault")) and "Set slipway_backup_passphrase" not in fault:
            result.warnings.append(f"{host.name}: {fault} The copy on {backup.origin['host']} is restored.")
    if taken := [f"slipway_{name}" for name in keeping.from_backup(cluster, backup.kept)]:
        result.warnings.append(f"These are not set, so they get the backup's values: {listing(taken, 20)}.")
    result.warnings.append(
        "The backup may hold access that was taken away since. So a restore ends every copy of admin.conf, and writes "
        "a new one; and it takes away every role that the playbook `kubeconfig` has given."
    )
    if not problems:
        _add_archive(result, backup)
        _add_steps(result, cluster, backup, controller)
        rekeying.after_restore(result, cluster, backup)
        if backup.record.get("adopting"):
            objects.add_takeover(result)
    return result


def _on_hosts(cluster: Cluster, problems: list[str]) -> Backup | None:
    """Each member has kept its own data before a restore, so of those the one that had come furthest."""
    file = cluster.settings.backup_file
    hosts = [host for host in cluster.surveyed if host.roles & {CONTROL_PLANE, ETCD}]
    found = {host.name: host.seen.named_backup for host in hosts if host.seen.named_backup}
    sound = [
        dataclasses.replace(Backup.of(each["manifest"], each["public"]), origin={"host": host, "name": basename(file)})
        for host, each in found.items()
        if "fault" not in each
    ]
    if found and not sound:
        problems += [f"{host}: {each['fault']}" for host, each in found.items()]
    elif file and not found and not any("slipway_backup_file" in problem for problem in problems):
        held = sorted({name for host in hosts for name in host.seen.backups})
        problems.append(
            f"slipway_backup_file is {file}, which is neither on the controller nor on a host that answered. The "
            f"hosts have: {', '.join(held) or 'none'}."
        )
    return max(sound, key=lambda backup: backup.revision, default=None)


def _title(backup: Backup) -> str:
    return f"the backup of {datetime.fromtimestamp(backup.created, UTC):%Y-%m-%d %H:%M:%S} UTC"


def _refusals(cluster: Cluster, restored: Cluster, backup: Backup) -> Iterator[str]:
    record = backup.record
    others = [
        host.name for host in cluster.surveyed if host.seen.formed and (host.seen.identity or {})["id"] != record["id"]
    ]
    if others:
        yield (
            f"{listing(others)}: the archive is from another cluster, {record['name']} ({record['id']}). "
            "Check slipway_backup_file; to put that cluster on these hosts, first run `cleanup`."
        )
    if not record["manages_etcd"]:
        yield "The cluster's etcd is external, so Slipway cannot restore it. The archive holds its snapshot.db."
    if silent := [host.name for host in restored.essential if host.survey is None]:
        yield (
            f"{listing(silent)}: unreachable. Bring them back, or take them out of the inventory to restore "
            "without them."
        )
    for project in ("kubernetes", "etcd"):
        saved, wanted = backup.versions[project], restored.versions[project]
        if not 0 <= minor(wanted)[1] - minor(saved)[1] <= 1:
            yield (
                f"The backup is of {project} {saved}, whose data {wanted} cannot take. Set "
                f"slipway_{project}_version to {saved}."
            )
    if version_key(restored.versions["etcd"]) < (3, 5, 10):
        yield "A restore needs etcd 3.5.10 or later. Set slipway_etcd_version."


def _add_archive(result: Plan, backup: Backup) -> None:
    """One that lies on a host comes to the controller only if the keys or another member must have it."""
    cluster, origin, keys = result.cluster, backup.origin, result.cluster_steps.get("authority")
    gives_keys = keys is not None and (keys.arguments["archived"] or keys.arguments["source"] == "backup")
    if origin and (gives_keys or [host.name for host in cluster.having(ETCD)] != [origin["host"]]):
        holder = cluster.hosts[origin["host"]]
        opener = "host" if (holder.seen.named_backup or {})["by_own"] else "variable"
        arguments = {"names": [origin["name"]], "opened_by": opener if origin["name"].endswith(".enc") else ""}
        result.add(holder, "restore_offer", Work(arguments, [f"hand over {origin['name']}"], halts=True))


def founding(cluster: Cluster, members: list[Host], controller: Controller) -> dict[str, Any]:
    """What tells the new etcd from every one before."""
    now = controller.now.timestamp()
    return {
        "members": {host.node_name: host.address for host in members},
        "cluster_token": controller.new_cluster_id,
        "revision": int(now * REVISIONS_PER_SECOND),
        "epoch": max(int(now), cluster.epoch + 1),
    }


def add_epoch(result: Plan, epoch: int) -> None:
    """Once the data is swapped. Any host can then tell a later run that a member which missed this is outdated."""
    for host in (host for host in result.cluster.surveyed if host.roles):
        result.add(host, "record", Work({"identity": {**record_for(result.cluster, host), "epoch": epoch}}))


def keep_off(cluster: Cluster, names: list[str]) -> str:
    """Of members that the run has not reached. They have a fence if the others had."""
    if any(name in host.seen.host.ledger for host in cluster.surveyed for name in etcd_fence.NAMES):
        return (
            f"Keep {listing(names)} off until they can reach a current etcd member: they then stop their own etcd and "
            "API server, and `site` can join them again."
        )
    return f"Keep {listing(names)} off, or wipe them: they may serve their old data until `site` joins them again."


def add_lenders(result: Plan, passphrase_holder: Host | None) -> list[str]:
    """The hosts that give the members what the archive of the old data needs."""
    cluster = result.cluster
    server = next(host for host in cluster.having(CONTROL_PLANE) if host.survey)
    paths = {server.name: list(authority.paths(manages_etcd=True))}
    for name in cluster.set_aside:
        paths.setdefault(name, []).append(DISPLACED)
    if passphrase_holder:
        paths.setdefault(passphrase_holder.name, []).append(PASSPHRASE)
    for name, own in paths.items():
        result.add(cluster.hosts[name], "restore_keys", Work({"paths": own}))
    return list(paths)


def _undoing(cluster: Cluster, keep_as: dict[str, Any]) -> dict[str, str]:
    """The variables of the restore that undoes this one."""
    changed = {name: each for name, each in keep_as["versions"].items() if each != cluster.versions.get(name)}
    return {
        "slipway_backup_file": keep_as["name"],
        **{f"slipway_{name}_version": changed[name] for name in ("kubernetes", "etcd") if name in changed},
        "slipway_confirm": cluster.settings.cluster_name,
    }


def _add_steps(result: Plan, before: Cluster, backup: Backup, controller: Controller) -> None:
    cluster, now = result.cluster, controller.now.timestamp()
    holder, running = backup_policy.of(cluster).lender, saving.running_versions(before)
    name = name_of(BEFORE_RESTORE, now, bool(holder or cluster.settings.backup_passphrase))
    new = founding(cluster, cluster.having(ETCD), controller)
    first = {"name": name, "versions": running, "revision": new["revision"]}
    # A restore that is resumed goes on under its first name.
    begun = [host.seen.before_restore for host in cluster.surveyed if host.seen.before_restore]
    keep_as = min(begun, key=lambda each: str(each["name"]), default=first)
    lenders = add_lenders(result, holder)
    unpacking = {**new, "origin": dict(backup.origin), "created": backup.created}
    add_epoch(result, new["epoch"])
    is_its_own_undoing = backup.origin.get("name") == keep_as["name"]
    swapping = {
        "lenders": lenders,
        "restored_from": keep_as.get("revision") if begun else None,
        "versions": running,
        "undoing": {} if is_its_own_undoing else _undoing(cluster, keep_as),
    }
    for host in cluster.surveyed:
        meant = {"cluster_id": cluster.id, "node_name": host.node_name}
        if ETCD in host.roles:
            own = {**meant, "name": host.node_name, "keep_as": keep_as, "data_dir": data_folders.wanted(host, "etcd")}
            keeps = [f"keep its data as {keep_as['name']}"] * (host.seen.has_etcd_data and not begun)
            reasons = ["stop its services", *keeps, "swap etcd's data"]
            result.add(host, "restore_unpack", Work({**unpacking, **own}, ["unpack the snapshot beside the data"]))
            result.add(host, "restore_swap", Work({**swapping, **own, "backup": _title(backup)}, reasons))
        elif host.is_node:
            result.add(host, "restore_swap", Work(meant, ["stop its services"]))
        if ETCD in host.roles or host.name in lenders:
            result.add(host, "restore_finish", Work(meant, ["end the restore, once the cluster is healthy"]))
    if access := result.cluster_steps.get("api_access"):
        result.cluster_steps["end_grants"] = Work(access.arguments, separable=True)
    former = {**backup.record.get("members", {}), **(before.record or {}).get("members", {})}
    reached = {host.node_name for host in cluster.surveyed}
    if missed := [name for name, member in former.items() if ETCD in member["roles"] and name not in reached]:
        result.advice.append(keep_off(before, missed))
    present = {host.node_name for host in cluster.hosts.values()}
    if (gone := sorted(backup.record.get("members", {}).keys() - present)) and "api_access" in result.cluster_steps:
        result.cluster_steps["delete_nodes"] = Work({"nodes": gone}, [f"forget the former members {listing(gone)}"])
