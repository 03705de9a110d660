"""From another installer's inventory to Slipway's, with what became of each variable."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...settings import inventory
from ...settings.roles import CONTROL_PLANE, ETCD, GROUPS, misspelt
from .. import output
from . import connection
from .kubespray import KUBESPRAY
from .scope import Scope, Unknown, World
from .source import Source
from .table import Outcome, Reader, SameAs, added_up, is_same

TRANSLATED, IDLE, UNSUPPORTED = "Translated:", "No effect:", "Not supported:"
NO_COUNTERPART = "Slipway has nothing like it, or it is a variable of your own"
# The name of what is off unless it is asked for. Another variable that is false may turn something off.
SWITCH = re.compile(r"^(enable|deploy)_|_(enabled|install)$", re.IGNORECASE)


class Value(NamedTuple):
    value: Any
    # The variables that it was worked out from.
    sources: frozenset[str] = frozenset()
    # One of those is set on the host itself, so a host that joins its group must not get it.
    is_personal: bool = False


@dataclass
class Imported:
    tool: str
    cluster: dict[str, Value] = field(default_factory=dict, repr=False)
    hosts: dict[str, dict[str, Value]] = field(default_factory=dict, repr=False)
    roles: dict[str, list[str]] = field(default_factory=dict)
    # The operator's own.
    groups: dict[str, list[str]] = field(default_factory=dict)
    advice: list[str] = field(default_factory=list)
    # By kind: a variable -> what became of it.
    fates: dict[str, dict[str, list[str]]] = field(default_factory=dict)


def translate(source: Source) -> Imported:
    return _Translation(source).whole()


class _Translation:
    def __init__(self, source: Source) -> None:
        self.source, self.tool = source, source.tool
        self.world = World(source.templates, self.tool.defaults, source.hosts, source.groups)
        self.reader = Reader(self.world)
        self.problems: list[str] = []
        self.advice = dict.fromkeys(source.advice)
        self.fates: dict[str, dict[str, dict[str, None]]] = {
            kind: defaultdict(dict) for kind in (TRANSLATED, IDLE, UNSUPPORTED)
        }
        self.roles = {
            role: list(dict.fromkeys(host for group in groups for host in source.groups.get(group, ())))
            for role, groups in self.tool.roles.items()
        }
        self.roles[ETCD] = self.roles[ETCD] or self.roles[CONTROL_PLANE]
        self.roles_of: dict[str, set[str]] = defaultdict(set)
        for role, hosts in self.roles.items():
            for host in hosts:
                self.roles_of[host].add(role)

    def whole(self) -> Imported:
        if not self.roles[CONTROL_PLANE]:
            problem = "No host is in Kubespray's group kube_control_plane, or in kubeasz's kube_master."
            raise output.refusal(self.source.path, [problem])
        hosts = {host: self._of_host(host) for host in self.roles_of}
        cluster = self._of_cluster(hosts)
        self._check_names(hosts)
        self._check_addresses(hosts)
        if self.problems:
            raise output.refusal(self.source.path, self.problems)
        self._sort_the_rest()
        if others := self.source.hosts.keys() - self.roles_of.keys() - {connection.BASTION}:
            self.advice[f"These hosts have no role in the cluster, and are left out: {inventory.listing(others)}."] = (
                None
            )
        # Without a group of its own, etcd follows the control plane as that grows.
        is_stacked = set(self.roles[ETCD]) == set(self.roles[CONTROL_PLANE])
        roles = {role: own for role, own in self.roles.items() if own and not (role == ETCD and is_stacked)}
        groups = dict(self._own_groups())
        names = {host: f"{host}_host" if host in groups else output.inventory_name(host) for host in hosts}
        for host, name in names.items():
            if name != host:
                hosts[host] = {connection.HOST: Value(host), "slipway_node_name": Value(host), **hosts[host]}
        return Imported(
            self.tool.name,
            cluster,
            {names[host]: own for host, own in hosts.items()},
            {role: [names[host] for host in own] for role, own in roles.items()},
            {group: [names[host] for host in own] for group, own in groups.items()},
            list(self.advice),
            {kind: {name: list(own[name]) for name in sorted(own)} for kind, own in self.fates.items()},
        )

    def _of_host(self, host: str) -> dict[str, Value]:
        """With the cluster's variables, as this host has them."""
        raw, parts = self.source.hosts[host], defaultdict(list)
        for row in self.tool.rows:
            if self.roles_of[host].isdisjoint(row.roles):
                continue
            outcome = self.reader.outcome(row, raw)
            if row.variable in raw:
                for name in outcome.scope.taken & self.source.names:
                    self.fates[IDLE][name][f"{row.variable} is set, and wins"] = None
                continue
            self._note(outcome)
            if outcome.value is not None:
                parts[row.variable].append(outcome)
        found = {
            name: Value(added_up(each.value for each in own), frozenset().union(*(each.scope.read for each in own)))
            for name, own in parts.items()
        }
        kept = {**self._kept(host), **found}
        if "slipway_address" in kept and connection.HOST not in kept and kept["slipway_address"].value == host:
            del kept["slipway_address"]
        self.advice.update(dict.fromkeys(connection.advice({name: own.value for name, own in kept.items()})))
        personal = self.source.personal[host]
        return {name: own._replace(is_personal=bool(own.sources & personal)) for name, own in kept.items()}

    def _note(self, outcome: Outcome) -> None:
        row, scope = outcome.row, outcome.scope
        self.advice.update(dict.fromkeys(scope.advice))
        is_secret = bool(self.source.sealed) or not scope.read.isdisjoint(self.source.vaulted)
        for name, reason in scope.lost:
            self.fates[UNSUPPORTED][name]["a part of it is left out" if is_secret else reason] = None
        if outcome.unsupported:
            detail = f": {outcome.invalid}" if outcome.invalid and not is_secret else ""
            for name in (scope.taken | {row.name}) & self.source.names or {row.name}:
                self.fates[UNSUPPORTED][name][outcome.unsupported + detail] = None
        elif outcome.value is not None:
            for name in scope.taken & self.source.names:
                self.fates[TRANSLATED][name][row.variable] = None
        elif outcome.is_default:
            self.fates[IDLE][row.name]["it is the default in Slipway too"] = None

    def _kept(self, host: str) -> dict[str, Value]:
        """Ansible's variables and Slipway's, under their own names."""
        raw, kept = self.source.hosts[host], {}
        for name in raw:
            if not connection.is_kept(name):
                continue
            target = connection.HOST if name == connection.OLD_HOST else name
            scope = Scope(raw, self.world)
            try:
                value = scope.take(name)
                if name in connection.LEFT_OUT and not is_same(value, False):
                    self.fates[IDLE][name][connection.LEFT_OUT[name]] = None
                    continue
            except Unknown as error:
                self.fates[UNSUPPORTED][name][f"{error}; set it yourself"] = None
                continue
            if name != connection.HOST or connection.OLD_HOST not in raw:
                kept[target] = Value(value, frozenset(scope.read))
            for source in scope.taken & self.source.names:
                self.fates[TRANSLATED][source]["kept" if source == target else target] = None
        if self.tool is KUBESPRAY and connection.BASTION in self.source.hosts and connection.ARGUMENTS not in raw:
            kept.update(self._bastion(host))
        return kept

    def _bastion(self, host: str) -> dict[str, Value]:
        bastion, own = (Scope(self.source.hosts[name], self.world) for name in (connection.BASTION, host))
        try:
            arguments = connection.through_bastion(bastion, own)
        except (Unknown, ValueError):
            self.advice[f"The bastion's address or login cannot be told. Set {connection.ARGUMENTS} yourself."] = None
            return {}
        self.advice["The hosts are reached through the bastion. Its key and theirs must be in known_hosts."] = None
        for name in bastion.taken & self.source.names:
            self.fates[TRANSLATED][name][connection.ARGUMENTS] = None
        return {connection.ARGUMENTS: Value(arguments, frozenset(bastion.read | own.read))}

    def _of_cluster(self, hosts: dict[str, dict[str, Value]]) -> dict[str, Value]:
        """Takes them out of `hosts`."""
        first: dict[str, tuple[str, Value]] = {}
        clashes = {}
        for host, own in hosts.items():
            for name in [name for name in own if name in inventory.CLUSTER_FIELDS]:
                mine = own.pop(name)
                other, theirs = first.setdefault(name, (host, mine))
                if mine.value != theirs.value and name not in clashes:
                    sources = ", ".join(sorted((mine.sources | theirs.sources) & self.source.names))
                    clashes[name] = (
                        f"{name}, which comes from {sources}, would differ between {other} and {host}. "
                        "It is one for the whole cluster: give those hosts the same value."
                    )
        self.problems += clashes.values()
        return {name: value for name, (_host, value) in first.items()}

    def _check_names(self, hosts: dict[str, dict[str, Value]]) -> None:
        """Slipway has a node's name for every host, and the tools have one only for their nodes."""
        owners: dict[str, str] = {}
        for host, own in hosts.items():
            if "slipway_node_name" not in own and re.search(r"[^a-z0-9.-]", host.lower()):
                own["slipway_node_name"] = Value(re.sub(r"[^a-z0-9.]+", "-", host.lower()).strip("-"))
            name = own["slipway_node_name"].value if "slipway_node_name" in own else host.lower()
            if isinstance(name, str) and owners.setdefault(name, host) != host:
                self.problems.append(f"{owners[name]} and {host} would have the same name as nodes. Rename one.")

    def _check_addresses(self, hosts: dict[str, dict[str, Value]]) -> None:
        owners: dict[str, str] = {}
        for host, own in hosts.items():
            address = own.get("slipway_address", Value(None)).value
            if isinstance(address, str) and owners.setdefault(address, host) != host:
                self.problems.append(
                    f"{owners[address]} and {host} have the same address. List a machine once; if they come from two "
                    "files of a folder, name the one that you use."
                )

    def _own_groups(self) -> Iterator[tuple[str, list[str]]]:
        tools = {
            *self.tool.own_groups,
            *self.tool.made_groups,
            *(g for own in self.tool.made_groups.values() for g in own),
        }
        tools |= {"all", "ungrouped", *(group for own in self.tool.roles.values() for group in own)}
        ours = {alias for aliases in GROUPS.values() for alias in aliases}
        for group, hosts in self.source.groups.items():
            if group in tools or not (members := [host for host in hosts if host in self.roles_of]):
                continue
            if group in ours or any(misspelt({group: members})):
                self.advice[f"The group {group} is left out, since its name means a role to Slipway."] = None
            else:
                yield group, members

    def _sort_the_rest(self) -> None:
        """A variable is listed once: as unsupported if it is so on any host, or else as translated if it is on any."""
        settled = self.fates[TRANSLATED].keys() | self.fates[UNSUPPORTED].keys()
        for name in self.source.names - settled - self.fates[IDLE].keys():
            hosts = (self.source.hosts[host] for host in self.roles_of)
            fates = set(self._fates_on(name, (raw for raw in hosts if name in raw)))
            for kind, reason in sorted(fates) or [(IDLE, "no host of the cluster has it")]:
                self.fates[kind][name][reason] = None
        for name in self.fates[UNSUPPORTED].keys() | self.fates[TRANSLATED].keys():
            self.fates[IDLE].pop(name, None)
        for name, reasons in self.fates[UNSUPPORTED].items():
            if targets := self.fates[TRANSLATED].pop(name, None):
                reasons[f"the rest of it is in {', '.join(targets).replace('kept', name)}"] = None

    def _fates_on(self, name: str, hosts: Iterable[dict[str, Any]]) -> Iterator[tuple[str, str]]:
        before: dict[str, Any] = {}
        read: set[str] | None = None
        for raw in hosts:
            if read is None or any(raw.get(each) is not before.get(each) for each in read):
                scope = Scope(raw, self.world)
                yield self._fate(name, scope)
                before, read = raw, scope.read

    def _fate(self, name: str, scope: Scope) -> tuple[str, str]:
        rest = next((each for each in self.tool.rest if each.fits(name)), None)
        try:
            if rest and rest.idle and not (rest.matters and rest.matters(scope)):
                return IDLE, rest.idle
            value = scope.get(name)
            if name in self.tool.as_slipway and not is_same(value, None):
                usual = self.tool.as_slipway[name]
                if is_same(value, scope.get(usual.name) if isinstance(usual, SameAs) else usual):
                    return IDLE, "Slipway does the same"
            elif is_same(value, None) or (is_same(value, False) and SWITCH.search(name)):
                return IDLE, "it is off or empty"
            elif any(row.name == name for row in self.tool.rows):
                return IDLE, f"{self.tool.name} ignores it where or as it is set"
        except Unknown:
            pass
        return UNSUPPORTED, rest.hint if rest and rest.hint else NO_COUNTERPART
