"""The slice for a control-plane host's scheduled backups."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...module_utils.components import backup_schedule
from ..pki import authority
from ..settings.roles import ETCD
from . import unset
from .member_specs import etcd_urls
from .model import Cluster, Host
from .slices import Slice, slice_of


def slices(cluster: Cluster, host: Host) -> Iterator[Slice]:
    if cluster.settings.backup_schedule:
        yield slice_of("backup_schedule", backup_schedule, _backup_schedule(cluster, host))
    elif not unset.schedule(cluster, host):
        yield Slice("backup_schedule", {"state": "absent"}, [], backup_schedule.NAMES)


def backup_source(cluster: Cluster, host: Host) -> dict[str, Any]:
    members = sorted(cluster.having(ETCD), key=lambda member: member is not host)
    return {
        "etcd_endpoints": cluster.settings.etcd_endpoints or etcd_urls(members),
        "key_paths": authority.paths(cluster.manages_etcd),
    }


def _backup_schedule(cluster: Cluster, host: Host) -> backup_schedule.Spec:
    settings = cluster.settings
    return backup_schedule.Spec(
        schedule=settings.backup_schedule,
        **backup_source(cluster, host),
        versions=cluster.versions,
        keep=settings.backup_keep,
        command=settings.backup_command,
        encrypted=bool(settings.backup_passphrase or unset.passphrase(cluster, host)),
        python=host.seen.facts.python,
    )
