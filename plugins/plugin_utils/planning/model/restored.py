"""The cluster as a restore will find it once etcd's data has been swapped: stopped, with the backup's identity."""

from __future__ import annotations

import dataclasses
from typing import Any

from ....module_utils import layout
from ....module_utils.host.reconcile.changes import UNKNOWN
from ....module_utils.host.reconcile.resources import digest_of
from ....module_utils.host.records.identity import FORMED
from ....module_utils.tasks.backups.restore import DISPLACED, STOPPED
from ...pki import rotation
from ...settings.roles import CONTROL_PLANE
from ..plan import Backup
from . import epochs, exposure, keeping, keyring, versions
from .cluster import Cluster, Host, Keys


def as_restored(cluster: Cluster, backup: Backup) -> Cluster:
    """The members are the inventory's. Keys that the hosts still have are newer than the backup's, or the same."""
    is_same = cluster.id == backup.record["id"]
    hosts = {name: epochs.stopped(host, STOPPED) for name, host in cluster.hosts.items() if host.listed_roles}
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
        keys=_keys(cluster.keys, backup) if holders and cluster.keys else _mended(cluster, backup, is_same),
        exposed=exposure.on_record([backup.record, {"exposed": cluster.exposed if is_same else ()}]),
        spoiled_keys={},
        etcd_members=None,
        restoring=True,
    )
    restored = exposure.noting(restored, _forgotten(restored))
    set_aside = {host.name: {layout.ENCRYPTION_CONFIG: DISPLACED} for host in _displacing(cluster, restored)[:1]}
    return dataclasses.replace(restored, set_aside=set_aside)


def _displacing(before: Cluster, after: Cluster) -> list[Host]:
    """The hosts with an encryption configuration that the restore replaces. The old data's Secrets need it."""
    path, servers = layout.ENCRYPTION_CONFIG, [host for host in after.having(CONTROL_PLANE) if host.survey]
    is_kept = after.keys is not None and after.keys.archived == "borrow"
    return [host for host in servers if host.seen.has_displaced_key] or [
        host
        for host in servers
        if not is_kept
        and host.seen.host.digest(path) not in (None, keyring.EMPTY, after.keys and after.keys.digests[path])
        and (before.keys is None or host.name in before.keys.sources[path])
    ]


def _keys(own: Keys, backup: Backup) -> Keys:
    """The hosts keep theirs, and borrow what opens the backup's Secrets."""
    path = layout.ENCRYPTION_CONFIG
    is_borrowing = own.mark.borrowed or backup.keys.mark.borrowed
    if own.digests[path] == backup.keys.digests[path] and not is_borrowing:
        return own
    # What a restore has replaced comes back with its own configuration, unless a rotation has retired that since.
    if backup.revision and not (is_borrowing or is_rotated(own, backup)):
        return dataclasses.replace(own, digests={**own.digests, path: backup.keys.digests[path]}, archived="take")
    return _borrowing(own)


def is_rotated(own: Keys, backup: Backup) -> bool:
    """Each stage of `rotate_keys` that changes the encryption configuration changes this file too."""
    return own.digests[layout.SERVICE_ACCOUNT_PUBLIC_KEY] != backup.keys.digests[layout.SERVICE_ACCOUNT_PUBLIC_KEY]


def _borrowing(keys: Keys) -> Keys:
    digests = {**keys.digests, **dict.fromkeys(rotation.BORROWING, UNKNOWN)}
    return dataclasses.replace(keys, digests=digests, mark=keys.mark.next(borrowed=True), archived="borrow")


def _mended(cluster: Cluster, backup: Backup, is_same: bool) -> Keys:
    """The backup's keys. The loss of a CA's file is no reason to bring back a retired key for tokens or Secrets."""
    keys, left = backup.keys, keyring.remains(cluster) if is_same else None
    if left and is_rotated(left, backup):
        keys = _with_remains(keys, left)
    return _borrowing(keys) if layout.ENCRYPTION_CONFIG in keys.sources or backup.keys.mark.borrowed else keys


def _with_remains(saved: Keys, left: Keys) -> Keys:
    private, public = layout.SERVICE_ACCOUNT_KEY, layout.SERVICE_ACCOUNT_PUBLIC_KEY
    signs = private in left.sources
    paths = [path for path in (layout.ENCRYPTION_CONFIG, *(private, public) * signs) if path in left.sources]
    marks = ((saved.mark, rotation.CAS), (left.mark, rotation.KEYS))
    stage = next((mark.stage for mark, kind in marks if mark.rotation is kind), rotation.IDLE)
    mark = rotation.Mark(max(saved.mark.serial, left.mark.serial) + 1, stage)
    # If it is lost, the public half is worked out anew.
    digests = {**saved.digests, **({public: UNKNOWN} if signs else {}), layout.ROTATION: digest_of(mark.text)}
    return dataclasses.replace(
        saved,
        digests={**digests, **{path: left.digests[path] for path in paths}},
        mark=mark,
        token_keys=left.token_keys if signs else saved.token_keys,
        sources={path: left.sources[path] for path in paths},
        rebuilt={layout.ROTATION: mark.text},
    )


def _forgotten(restored: Cluster) -> set[str]:
    return set((restored.record or {}).get("members", {})) - {host.node_name for host in restored.hosts.values()}


def _revision(record: dict[str, Any]) -> int:
    return int(record.get("revision", 0))
