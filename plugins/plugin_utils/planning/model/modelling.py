"""Inventory and surveys -> the model. What they disagree on is for the checks to refuse."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ....module_utils import pod_networks
from ...settings.inventory import Inventory, Listed
from ...settings.roles import CONTROL_PLANE, YURT_MODES
from ...settings.variables import ClusterSettings, HostSettings
from ..plan import Controller
from . import choosing, epochs, exposure, keeping, keyring, mending
from .cluster import Cluster, Host, Silence, Survey


def build(
    inventory: Inventory,
    answers: Mapping[str, Survey | Silence],
    selected: Collection[str],
    controller: Controller,
    changes_versions: bool = True,
) -> Cluster:
    surveys = _surveys(inventory, answers, controller.new_cluster_id)
    record = _newest_record(surveys, inventory.settings.cluster_name)
    ours = {name: each for name, each in surveys.items() if record and (each.identity or {}).get("id") == record["id"]}
    inventory = keeping.filled(inventory, ours)
    formed = any(survey.formed for survey in ours.values())
    members = dict(record.get("members", {})) if record and formed else {}
    hosts = {
        name: _host(name, listed, surveys.get(name), members, inventory.settings, name in selected)
        for name, listed in inventory.hosts.items()
    }
    known = {value for host in hosts.values() for value in (host.name, host.node_name, host.address)}
    for name, member in members.items():
        if name not in known and member["address"] not in known:
            roles = frozenset(member["roles"])
            hosts[name] = Host(name, name, member["address"], roles, frozenset(), HostSettings(), None, False)
    epoch = epochs.latest(ours.values())
    hosts = epochs.judged(hosts, ours, members)
    may_change = changes_versions or not formed
    versions = choosing.versions(inventory.settings, ours.values(), record, controller, may_change, hosts.values())
    # A member that serves has heard from a quorum.
    views = sorted(
        (each for name in ours if (each := hosts[name].seen).etcd_members), key=lambda each: not each.serves("etcd")
    )
    cluster = Cluster(
        id=record["id"] if record else controller.new_cluster_id,
        formed=formed,
        settings=inventory.settings,
        versions=versions,
        found_pause_image=choosing.pause_image(inventory.settings, ours.values(), controller),
        held_versions=controller.held_versions,
        hosts=dict(sorted(hosts.items())),
        record=record,
        key_holders=[],
        changes_versions=changes_versions,
        given=inventory.given,
        epoch=epoch,
        exposed=exposure.on_record(survey.identity for survey in ours.values()),
        etcd_members=next((survey.etcd_members for survey in views), None),
    )
    return keyring.gathered(cluster, accepted=keyring.named_in(inventory.settings.confirm))


def record_of(inventory: Inventory, answers: Mapping[str, Survey | Silence]) -> dict[str, Any] | None:
    """The one that the model will have, for what must be read before there is a model."""
    return _newest_record(_surveys(inventory, answers, new_id=""), inventory.settings.cluster_name)


def _surveys(inventory: Inventory, answers: Mapping[str, Survey | Silence], new_id: str) -> dict[str, Survey]:
    surveys = {name: answer for name, answer in sorted(answers.items()) if isinstance(answer, Survey)}
    return mending.with_records(surveys, inventory, new_id)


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
        age = "members" in record, record.get("epoch", 0), record.get("revision", 0)
        return meant, cluster in formed, votes[cluster], cluster, age

    return max(records, key=rank, default=None)


def _host(
    name: str,
    listed: Listed,
    survey: Survey | None,
    members: Mapping[str, Any],
    cluster: ClusterSettings,
    selected: bool,
) -> Host:
    node_name = listed.settings.node_name or name.lower()
    on_record = survey.identity if survey and survey.identity and survey.formed else members.get(node_name, {})
    ipv6 = ":" in cluster.service_cidr.split(",")[0]
    address = listed.settings.address or on_record.get("address")
    address = address or _detect_address(listed, survey, cluster.virtual_ip, ipv6)
    second = ""
    if "," in cluster.pod_cidr and survey:
        links = survey.facts.addresses
        interfaces = [each["interface"] for each in links if each["address"] == address]
        others = [
            each["address"] for each in links if each["interface"] in interfaces and (":" in each["address"]) != ipv6
        ]
        second = listed.settings.second_address or next(iter(others), "")
    # A node has one mode, and its group's wins.
    kept = set(on_record.get("roles", ())) - (YURT_MODES.keys() if listed.roles & YURT_MODES.keys() else set())
    roles = listed.roles | kept
    known = listed.roles, listed.settings, survey, selected, second, listed.given, listed.ansible_host
    return Host(name, node_name, address, roles, *known)


def _detect_address(listed: Listed, survey: Survey | None, virtual_ip: str, ipv6: bool) -> str:
    if survey is None:
        return ""
    links = [each for each in survey.facts.addresses if not each["interface"].startswith(pod_networks.CLUSTER_LINKS)]
    links = [each for each in links if (":" in each["address"]) == ipv6 and each["address"] != virtual_ip]
    own = [each["address"] for each in links]
    family = "6" if ipv6 else "4"
    defaults = [each for each in survey.facts.routes if (each["destination"], each["family"]) == ("default", family)][
        :1
    ]
    candidates = [
        listed.ansible_host,
        *(route["source"] for route in defaults),
        *(each["address"] for each in links for route in defaults if each["interface"] == route["interface"]),
        *(own if len(own) == 1 else []),
    ]
    return next((candidate for candidate in candidates if candidate in own), "")
