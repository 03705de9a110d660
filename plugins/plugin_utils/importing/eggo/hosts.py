"""eggo's host lists as hosts and groups."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ...settings import values
from ...settings.roles import CONTROL_PLANE, ETCD, LOADBALANCE, WORKER
from ..output import TAKEN_NAMES, inventory_name
from .section import Section

ROLES = {"master": CONTROL_PLANE, "worker": WORKER, "etcd": ETCD, "loadbalance": LOADBALANCE}
LISTS = {"masters": CONTROL_PLANE, "workers": WORKER, "etcds": ETCD}
ARCHITECTURES = {"amd64": "amd64", "x86_64": "amd64", "arm64": "arm64", "aarch64": "arm64"}


@dataclass
class Hosts:
    # By address: the name, port and arch that any list gives.
    known: dict[str, dict[str, Any]] = field(default_factory=dict)
    members: dict[str, list[str]] = field(default_factory=dict)
    balancer_port: int = 0

    def architectures(self) -> set[str]:
        return {ARCHITECTURES[host.get("arch", "amd64")] for host in self.known.values()}

    def variables(self) -> dict[str, dict[str, Any]]:
        variables = {}
        for address, host in self.known.items():
            own = {"ansible_host": address, "ansible_port": host.get("port", 22)}
            if host["name"] in TAKEN_NAMES:
                own["slipway_node_name"] = host["name"]
            variables[self._inventory_name(address)] = own
        return variables

    def groups(self) -> dict[str, list[str]]:
        # Without a group of its own, etcd follows the control plane as that grows, as it does in eggo.
        stacked = set(self.members.get(ETCD, ())) == set(self.members[CONTROL_PLANE])
        return {
            role: [self._inventory_name(address) for address in addresses]
            for role, addresses in self.members.items()
            if not (role == ETCD and stacked)
        }

    def _inventory_name(self, address: str) -> str:
        return inventory_name(self.known[address]["name"])


def read(root: Section) -> Hosts:
    hosts = Hosts()
    entries = {role: root.sections(key) for key, role in LISTS.items()}
    if not entries[CONTROL_PLANE]:
        root.refuse("masters", "it must list at least one host")
    balancer = root.section("loadbalance")
    if balancer.has("ip"):
        entries[LOADBALANCE] = [balancer]
        hosts.balancer_port = balancer.number("bind-port", 65535)
    else:
        for key in ("name", "port", "arch", "bind-port"):
            if balancer.raw(key) != "0":
                balancer.drop(key, "without an ip there is no balancer")
    first_entries: dict[str, Section] = {}
    for role, listed in entries.items():
        for address, entry in _by_address(listed).items():
            first_entries.setdefault(address, entry)
            hosts.members.setdefault(role, []).append(address)
            _merge(entry, address, hosts.known.setdefault(address, {}))
    owners: dict[str, str] = {}
    for address, entry in first_entries.items():
        if name := hosts.known[address].get("name"):
            if owners.setdefault(name, address) != address:
                entry.refuse("name", f"{name} is also the name of {owners[name]}")
        elif not entry.has("name"):
            entry.refuse("name", "it is missing")
    return hosts


def _by_address(listed: list[Section]) -> dict[str, Section]:
    entries: dict[str, Section] = {}
    for entry in listed:
        if (address := entry.require("ip", values.address)) and entries.setdefault(address, entry) is not entry:
            entry.refuse("ip", f"{address} is in this list twice")
    return entries


def _merge(entry: Section, address: str, host: dict[str, Any]) -> None:
    given = {
        "name": entry.get("name", values.dns_name),
        "port": entry.number("port", 65535),
        "arch": ARCHITECTURES.get(entry.get("arch", values.choice(*ARCHITECTURES).parse)),
    }
    for key, value in given.items():
        if value and host.setdefault(key, value) != value:
            entry.refuse(key, f"it is {value}, but an earlier list gives {address} the {key} {host[key]}")
