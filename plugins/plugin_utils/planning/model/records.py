"""The identity record that each host keeps, from which any controller can learn the cluster."""

from __future__ import annotations

from typing import Any

from ....module_utils.host.records.identity import FORMED, FORMING
from ...artifacts import version_table
from ...settings.inventory import CLUSTER_FIELDS
from ...settings.roles import ESSENTIAL_ROLES
from . import enforcement
from .cluster import Cluster, Host

FIXED = {name: each.name for name, each in CLUSTER_FIELDS.items() if each.metadata["fixed"]}


def fixed_settings(cluster: Cluster) -> dict[str, Any]:
    fixed = {name: getattr(cluster.settings, attribute) for name, attribute in FIXED.items()}
    return {**fixed, "slipway_dns_address": cluster.dns_address}


def members(cluster: Cluster) -> dict[str, Any]:
    """The hosts that others point at. On record, so that one that is down keeps its place."""
    return {
        host.node_name: {
            "address": host.address,
            "roles": sorted(host.roles & ESSENTIAL_ROLES),
            **({"lost": host.lost or cluster.epoch} if host.is_left_behind else {}),
        }
        for host in cluster.hosts.values()
        if host.essential
    }


def shared_part(cluster: Cluster) -> dict[str, Any]:
    return {
        "id": cluster.id,
        "name": cluster.settings.cluster_name,
        "fixed": fixed_settings(cluster),
        "manages_etcd": cluster.manages_etcd,
    }


def record_for(cluster: Cluster, host: Host) -> dict[str, Any]:
    current = host.seen.identity
    # Only a founder is ever `forming`: a host that comes later must never found anything.
    founder = not cluster.formed or (current is not None and current["id"] == cluster.id and not host.seen.formed)
    record = {
        **shared_part(cluster),
        "state": FORMING if founder else FORMED,
        "node_name": host.node_name,
        "address": host.address,
        "roles": sorted(host.roles),
        **({"epoch": cluster.epoch} if cluster.epoch else {}),
    }
    if cluster.exposed:
        # On every host, so that it outlasts the loss of the control plane.
        record["exposed"] = list(cluster.exposed)
    if host.essential:
        previous = cluster.record or {}
        record["members"] = members(cluster)
        # What the control plane's ledgers may not tell, as when CoreDNS runs in pods or its runtime is the operator's.
        record["kept"] = {project: cluster.versions[project] for project in version_table.UNRECORDED}
        record["kept"]["pause_image"] = cluster.pause_image
        record["kept"].update({"network": cluster.network_version} if cluster.network_version else {})
        record["kept"].update(enforcement.for_record(cluster))
        is_news = any(previous.get(part) != record[part] for part in ("members", "kept"))
        record["revision"] = previous.get("revision", 0) + is_news
    return record
