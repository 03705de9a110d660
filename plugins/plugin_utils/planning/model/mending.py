"""State files that a host has lost: rebuilt from their copies, or from the host and its peers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ....module_utils import layout
from ....module_utils.components import trust, yurthub
from ....module_utils.host.records import identity, pending_hooks
from ...pki import certificates
from ...settings.inventory import Inventory
from ...settings.roles import CONTROL_PLANE, ESSENTIAL_ROLES, ETCD, LOADBALANCE, WORKER, YURT_MODES
from ..plan import Work
from .cluster import Cluster, Host, Survey

Record = dict[str, Any]
ROLE_OF = {"kube-apiserver": CONTROL_PLANE, "etcd": ETCD, "haproxy": LOADBALANCE}
SHARED = ("id", "name", "fixed", "manages_etcd")


def with_records(surveys: Mapping[str, Survey], inventory: Inventory, new_id: str) -> dict[str, Survey]:
    """Each host that has lost its record of the cluster gets it back, if it can prove where it belongs."""
    found = dict(surveys)
    lost = [name for name, survey in found.items() if survey.identity is None and survey.host.ledger]
    # A control-plane host can tell without a peer, and is then the others' peer.
    for name in sorted(lost, key=lambda name: "kube-apiserver" not in found[name].host.ledger):
        survey, listed = found[name], inventory.hosts[name]
        node_name = listed.settings.node_name or name.lower()
        peers = (peer.identity for peer in found.values() if peer.identity and _belongs_with(survey, node_name, peer))
        shared = max(peers, key=lambda record: record.get("revision", -1), default=None) or _alone(survey, new_id)
        if shared:
            record = _record(survey, node_name, listed.roles, shared)
            found[name] = replace(survey, identity=record, damaged={**survey.damaged, identity.PATH: False})
    return found


def with_repairs(host: Host, record: Record, steps: dict[str, Work]) -> dict[str, Work]:
    """The step that writes the host's record also mends its other state files."""
    reasons = [
        f"put back {path} from its copy" if has_copy else f"rebuild {path}, which is damaged or missing"
        for path, has_copy in host.seen.damaged.items()
    ]
    reasons += ["keep a second copy of its state"] * host.seen.lacks_copies
    if not reasons:
        return steps
    step = steps.get("credentials") or Work({"identity": record, "copies": [], "leaves": [], "bootstrap_endpoint": ""})
    return {**steps, "credentials": replace(step, reasons=[*reasons, *step.reasons])}


def warnings(cluster: Cluster) -> Iterator[str]:
    for host in cluster.surveyed:
        if host.seen.damaged.get(pending_hooks.PATH) is False:
            yield f"{host.name}: {pending_hooks.PATH} is damaged. If the host was still owed a hook, run that by hand."
        if lost := [name for name, entry in host.seen.host.ledger.items() if entry.salvaged]:
            yield (
                f"{host.name}: the ledger no longer tells what was there before {', '.join(lost)}, so a cleanup may "
                "leave some of its packages, folders and kernel settings."
            )


def _belongs_with(survey: Survey, node_name: str, peer: Survey) -> bool:
    """By a CA that both trust. A balancer has none, but is on its peers' record."""
    if survey.remains is None:
        member = (peer.identity or {}).get("members", {}).get(node_name, {})
        own = [each["address"] for each in survey.facts.addresses]
        return "haproxy" in survey.host.ledger and member.get("address") in own
    return any(
        not _authorities(survey, path).isdisjoint(_authorities(peer, path)) for path in (layout.CA, layout.ETCD_CA)
    )


def _authorities(survey: Survey, path: str) -> set[str]:
    return {block.strip() for block in certificates.blocks(survey.certificates.get(path, ""))}


def _alone(survey: Survey, new_id: str) -> Record | None:
    remains = survey.remains or {}
    if not (trust.NAME in survey.host.ledger and remains.get("name") and "slipway_service_cidr" in remains["fixed"]):
        return None
    manages_etcd = layout.key("etcd/ca") in survey.host.files
    cluster_id = (manages_etcd and remains["id"]) or new_id
    fixed = {**remains["fixed"], "slipway_cluster_name": remains["name"]}
    return {"id": cluster_id, "name": remains["name"], "fixed": fixed, "manages_etcd": manages_etcd}


def _record(survey: Survey, listed_name: str, listed_roles: frozenset[str], shared: Record) -> Record:
    remains, ledger = survey.remains or {}, survey.host.ledger
    node_name = remains.get("node_name") or listed_name
    members = shared.get("members", {})
    address = remains.get("address") or members.get(node_name, {}).get("address", "")
    roles = {role for name, role in ROLE_OF.items() if name in ledger and (role != ETCD or shared["manages_etcd"])}
    if "kubelet" in ledger and (WORKER in listed_roles or CONTROL_PLANE not in roles):
        roles.add(WORKER)
    if any(name in ledger for name in yurthub.NAMES):
        running = {role for role, mode in YURT_MODES.items() if mode == remains.get("yurt_mode")}
        roles |= running or listed_roles & YURT_MODES.keys()
    # Any of these starts only once etcd has had a quorum.
    has_served = "kube-apiserver" in ledger or "kubelet" in ledger
    record = {
        **{name: shared[name] for name in SHARED},
        "state": identity.FORMED if has_served else shared["state"],
        "node_name": node_name,
        "address": address,
        "roles": sorted(roles),
    }
    if roles & ESSENTIAL_ROLES:
        own = {node_name: {"address": address, "roles": sorted(roles & ESSENTIAL_ROLES)}}
        record.update(members={**own, **members}, revision=shared.get("revision", 0) + (node_name not in members))
        record.update({"kept": shared["kept"]} if "kept" in shared else {})
    return record
