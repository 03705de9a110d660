"""Refusals that protect an existing cluster, and that keep a second one from starting beside it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ...settings.inventory import listing
from ...settings.roles import ETCD
from ..model import keyring, records, versions
from ..model.cluster import Cluster, Host, Silence, Survey

ADOPTED = "The inventory lacks the variables that `adopt` has written. Add all of them, with `-i adopted.yml`."


def refusals(cluster: Cluster, answers: Mapping[str, Survey | Silence]) -> Iterator[str]:
    yield from _other_clusters(cluster)
    yield from _external_etcd(cluster)
    yield from versions.refusals(cluster)
    yield from _silent_hosts(cluster, answers)
    if cluster.formed:
        yield from _fixed_settings(cluster)
        yield from keyring.refusals(cluster)
    else:
        yield from _founding(cluster)


def belongs_elsewhere(host: Host) -> str:
    record = host.seen.identity or {}
    return (
        f"{host.name}: it belongs to another cluster, {record['name']} ({record['id']}). "
        "Remove it from that cluster, or from this inventory."
    )


def _other_clusters(cluster: Cluster) -> Iterator[str]:
    for host in cluster.surveyed:
        record = host.seen.identity
        if record is None:
            continue
        # A host on which no etcd ever ran for an attempt of the same name has nothing to lose.
        abandoned = not host.seen.formed and record["name"] == cluster.settings.cluster_name
        if record["id"] != cluster.id and (not abandoned or host.seen.has_etcd_data):
            yield belongs_elsewhere(host)


def _external_etcd(cluster: Cluster) -> Iterator[str]:
    settings = cluster.settings
    files = {f"slipway_etcd_{name}_file": getattr(settings, f"etcd_{name}_file") for name in ("ca", "cert", "key")}
    if cluster.manages_etcd:
        if given := [name for name, value in files.items() if value]:
            yield f"{listing(given)}: these are for an external etcd, but slipway_etcd_endpoints is not set."
        return
    if missing := [name for name, value in files.items() if not value]:
        yield f"slipway_etcd_endpoints names an external etcd, which also needs {listing(missing)}."
    if members := [host.name for host in cluster.having(ETCD) if ETCD in host.listed_roles]:
        yield f"{listing(members)}: the group etcd must be empty while slipway_etcd_endpoints names an external one."


def _silent_hosts(cluster: Cluster, answers: Mapping[str, Survey | Silence]) -> Iterator[str]:
    """A member on record may be down. One that others must point at cannot start out that way."""
    on_record = (cluster.record or {}).get("members", {}) if cluster.formed else {}
    for host in cluster.essential:
        answer = answers.get(host.name)
        if isinstance(answer, Silence) and answer.unreachable and host.node_name not in on_record:
            yield (
                f"{host.name}: it is unreachable, and every control-plane, etcd and balancer host must answer "
                f"before it is first set up: {answer.reason}"
            )


def _founding(cluster: Cluster) -> Iterator[str]:
    # A role asks the workers outside its play.
    if left_out := [h.name for h in cluster.hosts.values() if not h.selected and (h.essential or not h.survey)]:
        yield (
            f"{listing(left_out)}: --limit leaves these out, but a new cluster is created only after "
            "all of its hosts have been asked whether they belong to one. Run without --limit."
        )
    if any(host.seen.has_etcd_data and host.seen.identity for host in cluster.surveyed):
        yield from _fixed_settings(cluster)
        yield from keyring.refusals(cluster)
        if (founders := _recorded_etcd(cluster)) != {host.node_name for host in cluster.having(ETCD)}:
            yield f"The first run began etcd with {listing(founders)}. Finish it with the same etcd hosts."


def _fixed_settings(cluster: Cluster) -> Iterator[str]:
    record = cluster.record or {}
    for name, value in records.fixed_settings(cluster).items():
        follows_range = name == "slipway_dns_address" and not cluster.settings.dns_address
        range_moved = record["fixed"]["slipway_service_cidr"] != cluster.settings.service_cidr
        old = record["fixed"].get(name, value)
        gains_network = name == "slipway_network" and (old == "none" or (old, value) == ("existing", "custom"))
        if old != value and not (follows_range and range_moved) and not gains_network:
            way = ADOPTED if old == "existing" and "network" not in cluster.given else f"Set it to {old}."
            yield f"{name} cannot change from {old} to {value} on an existing cluster. {way}"
    if record["manages_etcd"] != cluster.manages_etcd:
        way = "Unset" if record["manages_etcd"] else "Set"
        yield f"An existing cluster cannot move between its own and an external etcd. {way} slipway_etcd_endpoints."


def renaming(cluster: Cluster) -> Iterator[str]:
    """For operations that remove things: the inventory must mean this cluster."""
    if cluster.record and cluster.record["name"] != cluster.settings.cluster_name:
        yield (
            f"slipway_cluster_name is {cluster.settings.cluster_name}, but the hosts belong to the cluster "
            f"{cluster.record['name']}. Check the inventory."
        )


def unconfirmed(cluster: Cluster, consequence: str) -> Iterator[str]:
    name = cluster.settings.cluster_name
    if cluster.settings.confirm.lower() != name:
        yield f"{consequence}. To go on, add `-e slipway_confirm={name}`."
    yield from renaming(cluster)


def _recorded_etcd(cluster: Cluster) -> set[str]:
    return {name for name, member in (cluster.record or {}).get("members", {}).items() if ETCD in member["roles"]}
