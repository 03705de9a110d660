"""The cluster as a restore will find it once etcd's data has been swapped: stopped, with the backup's identity."""

from __future__ import annotations

import dataclasses
from typing import Any

from ....module_utils import layout
from ....module_utils.host.records.identity import FORMED
from ....module_utils.tasks.backups.restore import DISPLACED, STOPPED
from ...settings.roles import CONTROL_PLANE
from ..plan import Backup
from . import keeping, keyring, versions
from .cluster import Cluster, Host, Keys


def as_restored(cluster: Cluster, backup: Backup) -> Cluster:
    """The members are the inventory's. Keys that the hosts still have are newer than the backup's, or the same."""
    is_same = cluster.id == backup.record["id"]
    hosts = {name: _stopped(host) for name, host in cluster.hosts.items() if host.listed_roles}
    holders = [hosts[host.name] for host in cluster.key_holders if is_same and host.name in hosts]
    named = {project: getattr(cluster.settings, f"{project}_version") for project in cluster.versions}
    # An older backup does not know every program.
    saved = {**cluster.versions, **backup.versions}
    restored = dataclasses.replace(
        cluster,
        id=backup.record["id"],
        formed=True,
        settings=dataclasses.replace(cluster.settings, **keeping.from_backup(cluster, backup.kept)),
        record={
            **max([backup.record, *([cluster.record] if is_same and cluster.record else [])], key=_revision),
            "state": FORMED,
        },
        versions={
            project: version if named[project] or versions.running(cluster, project) else saved[project]
            for project, version in cluster.versions.items()
        },
        hosts=hosts,
        key_holders=holders,
        keys=_keys(cluster.keys, backup) if holders and cluster.keys else backup.keys,
        spoiled_keys={},
        etcd_members=None,
        restoring=True,
    )
    set_aside = {host.name: {layout.ENCRYPTION_CONFIG: DISPLACED} for host in _displacing(cluster, restored)[:1]}
    return dataclasses.replace(restored, set_aside=set_aside)


def _displacing(before: Cluster, after: Cluster) -> list[Host]:
    """The hosts with an encryption configuration that the restore replaces. The old data's Secrets need it."""
    path, servers = layout.ENCRYPTION_CONFIG, [host for host in after.having(CONTROL_PLANE) if host.survey]
    return [host for host in servers if host.seen.has_displaced_key] or [
        host
        for host in servers
        if host.seen.host.digest(path) not in (None, keyring.EMPTY, after.keys and after.keys.digests[path])
        and (before.keys is None or host.name in before.keys.sources[path])
    ]


def _keys(own: Keys, backup: Backup) -> Keys:
    """What a restore has replaced comes back with the key to its Secrets, which that restore may have replaced too."""
    path = layout.ENCRYPTION_CONFIG
    return (
        dataclasses.replace(own, digests={**own.digests, path: backup.keys.digests[path]}) if backup.revision else own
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
    survey = dataclasses.replace(host.seen, host=dataclasses.replace(observed, units=units), facts=facts)
    return dataclasses.replace(host, survey=survey)
