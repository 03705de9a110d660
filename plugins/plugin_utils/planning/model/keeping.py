"""Variables that are declared with `kept_by`: once unset, each has the value that the hosts run with."""

from __future__ import annotations

import dataclasses
import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ....module_utils.host.records import kept
from ...settings.inventory import CLUSTER_FIELDS, HOST_FIELDS, Inventory, listing
from .cluster import Cluster, Host, Survey


@dataclass(frozen=True)
class Variable:
    name: str
    default: Any
    carriers: tuple[str, ...]
    of_cluster: bool

    @cached_property
    def default_as_json(self) -> str:
        return json.dumps(self.default)

    @property
    def off(self) -> str:
        """How its default is written."""
        return "false" if self.default in ("", None) else self.default_as_json.strip('"')


VARIABLES = [
    Variable(each.name, each.default_factory(), each.metadata["kept_by"], name in CLUSTER_FIELDS)  # type: ignore[operator]
    for name, each in {**CLUSTER_FIELDS, **HOST_FIELDS}.items()
    if each.metadata["kept_by"]
]


@dataclass
class Found:
    """What some hosts say of one variable."""

    # A value, as JSON -> the hosts that have it.
    hosts: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # `host:path` of each file that no longer tells.
    lost: list[str] = field(default_factory=list)

    def value(self, default: Any) -> Any:
        """Where they differ, no run changes a host. One that only looks takes a protection to be on."""
        return next((value for value in map(json.loads, sorted(self.hosts)) if value != default), default)


def _found(variable: Variable, surveys: Mapping[str, Survey]) -> Found:
    found = Found()
    for host, survey in surveys.items():
        for carrier in variable.carriers:
            entry, path = survey.host.ledger.get(carrier), kept.path_of(carrier)
            if entry is None:
                continue
            # During a change, the ledger is a step ahead of the file.
            if entry.settled and path in entry.files and not survey.host.intact(path):
                found.lost.append(f"{host}:{path}")
            else:
                settings = survey.kept.get(carrier, {}) if path in entry.files else {}
                value = json.dumps(settings[variable.name]) if variable.name in settings else variable.default_as_json
                found.hosts[value].add(host)
    return found


def filled(inventory: Inventory, surveys: Mapping[str, Survey]) -> Inventory:
    """`surveys` are those of the cluster's own hosts."""

    def completed(settings: Any, given: frozenset[str], of_cluster: bool, asked: Mapping[str, Survey]) -> Any:
        unset = (each for each in VARIABLES if each.of_cluster == of_cluster and each.name not in given)
        return dataclasses.replace(settings, **{each.name: _found(each, asked).value(each.default) for each in unset})

    telling = {name: survey for name, survey in surveys.items() if survey.kept}
    hosts = {
        name: dataclasses.replace(listed, settings=completed(listed.settings, listed.given, False, {name: survey}))
        for name, survey in telling.items()
        for listed in [inventory.hosts.get(name)]
        if listed
    }
    settings = completed(inventory.settings, inventory.given, True, telling)
    return dataclasses.replace(inventory, settings=settings, hosts={**inventory.hosts, **hosts})


def from_backup(cluster: Cluster, saved: Mapping[str, Any]) -> dict[str, Any]:
    """For a restore that finds no API server left to tell. Whatever a host still tells is newer than the backup."""
    if any("kube-apiserver" in host.seen.host.ledger for host in cluster.surveyed):
        return {}
    untold = (variable for variable, found in _unset(cluster) if variable.of_cluster and not found.hosts)
    return {variable.name: saved[variable.name] for variable in untold if variable.name in saved}


def on_hosts(hosts: list[Host], names: Collection[str]) -> dict[str, Any]:
    """The values that these hosts run with, whatever is set now. One that they cannot agree on is left out."""
    surveys = {host.name: host.seen for host in hosts if host.survey}
    told = ((each, _found(each, surveys)) for each in VARIABLES if each.name in names)
    return {each.name: found.value(each.default) for each, found in told if len(found.hosts) < 2 and not found.lost}


def texts(cluster: Cluster, host: Host) -> dict[str, str]:
    """Component -> its file. One whose settings are all at their defaults has none."""
    by_carrier: dict[str, dict[str, Any]] = defaultdict(dict)
    for variable in VARIABLES:
        value = getattr(cluster.settings if variable.of_cluster else host.settings, variable.name)
        for carrier in variable.carriers if value != variable.default else ():
            by_carrier[carrier][variable.name] = value
    return {carrier: kept.text_of(settings) for carrier, settings in by_carrier.items()}


def _unset(cluster: Cluster) -> Iterator[tuple[Variable, Found]]:
    ours = [host for host in cluster.surveyed if (host.seen.identity or {}).get("id") == cluster.id]
    for variable in VARIABLES:
        if not variable.of_cluster:
            asked = (host for host in ours if host.selected and variable.name not in host.given)
            yield from ((variable, _found(variable, {host.name: host.seen})) for host in asked)
        elif variable.name not in cluster.given:
            yield variable, _found(variable, {host.name: host.seen for host in ours})


def warnings(cluster: Cluster) -> Iterator[str]:
    staying: dict[tuple[str, str], set[str]] = defaultdict(set)
    for variable, found in _unset(cluster):
        if len(found.hosts) == 1 and found.value(variable.default) != variable.default:
            staying[variable.name, variable.off].update(*found.hosts.values())
    for (name, off), hosts in staying.items():
        way = f"Set it again, or to `{off}` to undo it."
        yield f"{listing(hosts)}: slipway_{name} is not set, so it stays as it is. {way}"


def refusals(cluster: Cluster) -> Iterator[str]:
    for variable, found in _unset(cluster):
        start, way = f"slipway_{variable.name} is not set", f"Set it again, or to `{variable.off}`."
        if len(found.hosts) > 1:
            sides = "; ".join(sorted(listing(hosts) for hosts in found.hosts.values()))
            yield f"{start}, and its last change is not finished: these differ: {sides}. {way}"
        elif found.lost and not found.hosts:
            yield f"{start}, and {listing(found.lost)}, which held its value, is lost or edited. {way}"
