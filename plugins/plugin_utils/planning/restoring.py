"""Planning `restore`: put the backup's data under every etcd member, and then converge a cluster that is stopped."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from ...module_utils import layout
from ...module_utils.host.identity import FORMED
from ...module_utils.tasks.restore import SNAPSHOT, STOPPED
from ..settings.inventory import listing
from ..settings.roles import ETCD
from ..settings.values import version_key
from . import cluster_checks, converging, versions
from .model import Answers, Cluster, Host
from .plan import Backup, Controller, Plan, Step

# More than any cluster writes, so that each restore ends above every revision that a client has seen.
REVISIONS_PER_SECOND = 100_000
API_STEPS = ("cluster_access", "nodes", "dns", "verify")


def plan(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    problems += cluster_checks.unconfirmed(cluster, "restore replaces all of the cluster's data with the backup's")
    if not cluster.settings.backup_file:
        problems.append("slipway_backup_file is not set. Name the archive to restore.")
    backup = controller.backup
    if backup is None:
        return Plan(cluster)
    restored = _as_restored(cluster, backup)
    refusals = list(_refusals(cluster, restored, backup))
    problems += refusals
    if refusals:
        return Plan(cluster)
    result = converging.converge(restored, answers, controller, problems, API_STEPS)
    result.heading = f"restore {_title(backup)}"
    encryption = {keys.digests[layout.ENCRYPTION_CONFIG] for keys in (backup.keys, restored.keys) if keys}
    if len(encryption) > 1:
        result.warnings.append(
            f"The hosts keep their {layout.ENCRYPTION_CONFIG}, which is not the backup's. The backup's Secrets can be "
            "read only if it still lists their key."
        )
    if not problems:
        _add_steps(result, backup, controller)
    return result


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
        if not 0 <= versions.minor(wanted)[1] - versions.minor(saved)[1] <= 1:
            yield (
                f"The backup is of {project} {saved}, whose data {wanted} cannot take. Set "
                f"slipway_{project}_version to {saved}."
            )
    if version_key(restored.versions["etcd"]) < (3, 5, 10):
        yield "A restore needs etcd 3.5.10 or later. Set slipway_etcd_version."


def _as_restored(cluster: Cluster, backup: Backup) -> Cluster:
    """The members are the inventory's. Keys that the hosts still have are newer than the backup's, or the same."""
    is_same = cluster.id == backup.record["id"]
    hosts = {name: _stopped(host) for name, host in cluster.hosts.items() if host.listed_roles}
    holders = [hosts[host.name] for host in cluster.key_holders if is_same and host.name in hosts]
    named = {project: getattr(cluster.settings, f"{project}_version") for project in cluster.versions}
    return dataclasses.replace(
        cluster,
        id=backup.record["id"],
        formed=True,
        record={
            **max([backup.record, *([cluster.record] if is_same and cluster.record else [])], key=_revision),
            "state": FORMED,
        },
        versions={
            project: version if named[project] or versions.running(cluster, project) else backup.versions[project]
            for project, version in cluster.versions.items()
        },
        hosts=hosts,
        key_holders=holders,
        keys=cluster.keys if holders else backup.keys,
        spoiled_keys={},
        etcd_members=None,
        restoring=True,
    )


def _revision(record: dict[str, Any]) -> int:
    return int(record.get("revision", 0))


def _stopped(host: Host) -> Host:
    """As it will be once its data has been swapped."""
    if host.survey is None:
        return host
    observed = host.seen.host
    ours = [name for name in STOPPED if name in observed.ledger]
    units = {**observed.units, **{name: dataclasses.replace(observed.units[name], state="inactive") for name in ours}}
    ports = {port["number"] for name in ours for port in observed.ledger[name].ports}
    facts = dataclasses.replace(
        host.seen.facts, listeners=[each for each in host.seen.facts.listeners if each["port"] not in ports]
    )
    survey = dataclasses.replace(
        host.seen, host=dataclasses.replace(observed, units=units), facts=facts, etcd_status=None
    )
    return dataclasses.replace(host, survey=survey)


def _add_steps(result: Plan, backup: Backup, controller: Controller) -> None:
    cluster = result.cluster
    age = max(0.0, controller.now.timestamp() - backup.created)
    shared = {
        "members": {host.node_name: host.address for host in cluster.having(ETCD)},
        "cluster_token": controller.new_cluster_id,
        "bump_revision": int((age + 60) * REVISIONS_PER_SECOND),
    }
    for host in cluster.surveyed:
        own = {"name": host.node_name} if ETCD in host.roles else {}
        meant = {"cluster_id": cluster.id, "node_name": host.node_name}
        if own:
            sending = result.host_steps[host.name].get("binaries") or Step({"programs": {}, "files": []})
            sending.arguments["files"].append({"path": SNAPSHOT, **dataclasses.asdict(backup.snapshot)})
            result.add(host, "binaries", Step(sending.arguments, [*sending.reasons, "send the snapshot"]))
            result.add(
                host, "restore_unpack", Step({**shared, **own, **meant}, ["unpack the snapshot beside the data"])
            )
            result.add(host, "restore_finish", Step(meant, ["delete the old data, once the cluster is healthy"]))
        if own or host.is_node:
            reason = "stop its services" + " and swap etcd's data" * bool(own)
            result.add(host, "restore_swap", Step({**own, **meant, "backup": _title(backup)}, [reason]))
    present = {host.node_name for host in cluster.hosts.values()}
    if (gone := sorted(backup.record.get("members", {}).keys() - present)) and "api_access" in result.cluster_steps:
        result.cluster_steps["delete_nodes"] = Step({"nodes": gone}, [f"forget the former members {listing(gone)}"])
