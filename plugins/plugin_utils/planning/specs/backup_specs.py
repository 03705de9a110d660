"""The slice for a control-plane host's scheduled backups."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ....module_utils.components import backup_schedule
from ...pki import authority
from ...settings.roles import ETCD
from ..model import backup_policy
from ..model.cluster import Cluster, Host
from . import data_folders
from .member_specs import etcd_urls
from .slices import Slice, slice_of


def slices(cluster: Cluster, host: Host) -> Iterator[Slice]:
    policy = backup_policy.of(cluster)
    if not policy.lacks_passphrase:
        yield slice_of("backup_schedule", backup_schedule, _spec(cluster, host, policy))


def backup_source(cluster: Cluster, host: Host) -> dict[str, Any]:
    members = sorted(cluster.having(ETCD), key=lambda member: member is not host)
    return {
        "etcd_endpoints": cluster.settings.etcd_endpoints or etcd_urls(members),
        "key_paths": authority.paths(cluster.manages_etcd),
    }


def _spec(cluster: Cluster, host: Host, policy: backup_policy.Policy) -> backup_schedule.Spec:
    command = (host.seen.backup_policy or {}).get("command", []) if policy.withholds_command else policy.command
    return backup_schedule.Spec(
        schedule=policy.schedule,
        **backup_source(cluster, host),
        versions=cluster.versions,
        keep=policy.keep,
        command=command,
        withheld=policy.withholds_command and not command,
        encrypted=policy.encrypted,
        python=host.seen.facts.python,
        etcd_data=data_folders.wanted(host, "etcd"),
    )
