"""Which members hold the cluster's data, and which hold what a `restore` or a `recover` has replaced without them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from ....module_utils.components.etcd_fence import FENCED
from .cluster import Host, Survey


def latest(surveys: Iterable[Survey]) -> int:
    known = [0]
    for survey in surveys:
        origin = survey.etcd_origin or {}
        known += [(survey.identity or {}).get("epoch", 0), origin.get("epoch", 0), origin.get("outdated_by", 0)]
    return max(known)


def is_outdated(origin: Mapping[str, Any], epoch: int, surveys: Iterable[Survey]) -> bool:
    """A member that has just joined has not noted the epoch yet, but has the cluster id of those that have."""
    others = (survey.etcd_origin for survey in surveys if survey.etcd_origin)
    return all(each["epoch"] < epoch for each in (origin, *others) if each["cluster"] == origin["cluster"])


def lost_since(member: Mapping[str, Any], epoch: int) -> int:
    """Of a member on record. `recover` notes it before that epoch begins, and may end without beginning it."""
    since = int(member.get("lost", 0))
    return since if since <= epoch else 0


def judged(hosts: dict[str, Host], ours: Mapping[str, Survey], members: Mapping[str, Any]) -> dict[str, Host]:
    """Outdated members may have a quorum and an API of their own. Nothing that those say counts."""
    epoch, found = latest(ours.values()), dict(hosts)
    for name, host in hosts.items():
        if since := lost_since(members.get(host.node_name, {}), epoch):
            found[name] = replace(host, lost=since)
        if name in ours and (origin := host.seen.etcd_origin) and is_outdated(origin, epoch, ours.values()):
            unheard = replace(
                host.seen, etcd_members=None, etcd_status=None, nodes=None, network_policies=None, releases=None
            )
            found[name] = stopped(replace(found[name], survey=unheard, outdated=True), FENCED)
    return found


def stopped(host: Host, components: Collection[str]) -> Host:
    """As it is once these have stopped."""
    if host.survey is None:
        return host
    observed = host.seen.host
    ours = [name for name in components if name in observed.ledger]
    units = {**observed.units, **{name: replace(observed.units[name], state="inactive") for name in ours}}
    ports = {port["number"] for name in ours for port in observed.ledger[name].ports}
    facts = replace(
        host.seen.facts, listeners=[each for each in host.seen.facts.listeners if each["port"] not in ports]
    )
    return replace(host, survey=replace(host.seen, host=replace(observed, units=units), facts=facts))
