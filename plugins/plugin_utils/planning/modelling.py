"""Inventory and surveys -> the model. What they disagree on is for the checks to refuse."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ..artifacts.releases import DEFAULT_VERSIONS, RELEASES
from ..pki import authority
from ..settings.inventory import Inventory, Listed
from ..settings.roles import CONTROL_PLANE
from ..settings.values import version_key
from ..settings.variables import HostSettings
from .model import Cluster, Host, Silence, Survey


def build(
    inventory: Inventory, answers: Mapping[str, Survey | Silence], selected: Collection[str], new_id: str
) -> Cluster:
    surveys = {name: answer for name, answer in sorted(answers.items()) if isinstance(answer, Survey)}
    record = _newest_record(surveys, inventory.settings.cluster_name)
    ours = {name: each for name, each in surveys.items() if record and (each.identity or {}).get("id") == record["id"]}
    formed = any(survey.formed for survey in ours.values())
    members = dict(record.get("members", {})) if record and formed else {}
    hosts = {
        name: _host(name, listed, surveys.get(name), members, inventory.settings.virtual_ip, name in selected)
        for name, listed in inventory.hosts.items()
    }
    known = {value for host in hosts.values() for value in (host.name, host.node_name, host.address)}
    for name, member in members.items():
        if name not in known and member["address"] not in known:
            roles = frozenset(member["roles"])
            hosts[name] = Host(name, name, member["address"], roles, frozenset(), HostSettings(), None, False)
    key_paths = authority.paths(record["manages_etcd"]) if record else []
    holders = [
        hosts[name]
        for name, survey in ours.items()
        if CONTROL_PLANE in hosts[name].roles and all(map(survey.host.intact, key_paths))
    ]
    versions = {
        project: getattr(inventory.settings, f"{project}_version")
        or max(running_versions(ours.values(), project), key=version_key, default=default)
        for project, default in DEFAULT_VERSIONS.items()
    }
    # A member that serves has heard from a quorum.
    views = sorted((each for each in ours.values() if each.etcd_members), key=lambda each: not each.serves("etcd"))
    return Cluster(
        id=record["id"] if record else new_id,
        formed=formed,
        settings=inventory.settings,
        versions=versions,
        hosts=dict(sorted(hosts.items())),
        record=record,
        key_holders=sorted(holders, key=lambda host: (not host.seen.formed, host.name)),
        etcd_members=next((survey.etcd_members for survey in views), None),
    )


def running_versions(surveys: Collection[Survey], project: str) -> set[str]:
    names = [name for name, release in RELEASES.items() if release.project == project]
    entries = (survey.host.ledger.get(name) for survey in surveys for name in names)
    return {entry.version for entry in entries if entry and entry.version}


def _newest_record(surveys: Mapping[str, Survey], cluster_name: str) -> dict[str, Any] | None:
    """Of the cluster that the inventory means: the one on its control plane, if that has any."""
    records = [survey.identity for survey in surveys.values() if survey.identity]
    votes: dict[str, int] = {}
    formed = {survey.identity["id"] for survey in surveys.values() if survey.identity and survey.formed}
    for record in records:
        votes[record["id"]] = votes.get(record["id"], 0) + (CONTROL_PLANE in record["roles"])

    def rank(record: dict[str, Any]) -> tuple[Any, ...]:
        cluster = record["id"]
        meant = votes[cluster] > 0 and record["name"] == cluster_name
        return meant, cluster in formed, votes[cluster], cluster, record.get("revision", 0)

    return max(records, key=rank, default=None)


def _host(
    name: str, listed: Listed, survey: Survey | None, members: Mapping[str, Any], virtual_ip: str, selected: bool
) -> Host:
    node_name = listed.settings.node_name or name.lower()
    on_record = survey.identity if survey and survey.identity and survey.formed else members.get(node_name, {})
    address = listed.settings.address or on_record.get("address") or _detect_address(listed, survey, virtual_ip)
    roles = listed.roles | set(on_record.get("roles", ()))
    return Host(name, node_name, address, roles, listed.roles, listed.settings, survey, selected)


def _detect_address(listed: Listed, survey: Survey | None, virtual_ip: str) -> str:
    if survey is None:
        return ""
    links = [each for each in survey.facts.addresses if ":" not in each["address"] and each["address"] != virtual_ip]
    own = [each["address"] for each in links]
    defaults = [route for route in survey.facts.routes if route["destination"] == "default"][:1]
    candidates = [
        listed.ansible_host,
        *(route["source"] for route in defaults),
        *(each["address"] for each in links for route in defaults if each["interface"] == route["interface"]),
        *(own if len(own) == 1 else []),
    ]
    return next((candidate for candidate in candidates if candidate in own), "")
