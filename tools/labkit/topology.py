"""Which hosts a lab has, and their addresses."""

import json
from pathlib import Path
from typing import NamedTuple

from labkit.shell import LabError

FORMAT = 1
IP_VERSIONS = {"ipv4": (4,), "ipv6": (6,), "dual": (4, 6)}
RELEASES = ("trixie", "testing")
PREFIX_LENGTH = {4: 24, 6: 64}
GATEWAY = 1
VIRTUAL_IP = 200


class Kind(NamedTuple):
    option: str
    group: str
    prefix: str
    numbers: range
    default: int = 0
    minimum: int = 0
    virtual: bool = False

    @property
    def key(self) -> str:
        """In a topology's counts."""
        return self.prefix if self.virtual else self.group


KINDS = (
    Kind("--control-plane", "control_plane", "cp", range(11, 30), default=3, minimum=1),
    Kind("--workers", "worker", "w", range(101, 200), default=2),
    Kind("--etcd", "etcd", "etcd", range(31, 50)),
    Kind("--loadbalancers", "loadbalance", "lb", range(51, 70)),
    Kind("--spare", "spare", "spare", range(71, 100)),
    Kind("--vms", "worker", "vm", range(2, 11), virtual=True),
)


def address(number: int, ip_version: int) -> str:
    return f"172.30.0.{number}" if ip_version == 4 else f"fd00:172:30::{number}"


class Host(NamedTuple):
    name: str
    group: str
    number: int
    virtual: bool = False


class Topology(NamedTuple):
    counts: dict[str, int]
    ip_family: str
    release: str = RELEASES[0]
    selinux: bool = False

    @property
    def ip_versions(self) -> tuple[int, ...]:
        return IP_VERSIONS[self.ip_family]

    def addresses(self, number: int) -> list[str]:
        """The first is the one that the inventory uses."""
        return [address(number, ip_version) for ip_version in self.ip_versions]

    @property
    def hosts(self) -> list[Host]:
        return [
            Host(f"{kind.prefix}{index + 1}", kind.group, kind.numbers[index], kind.virtual)
            for kind in KINDS
            for index in range(self.counts.get(kind.key, 0))
        ]

    @property
    def groups(self) -> dict[str, list[Host]]:
        groups: dict[str, list[Host]] = {}
        for host in self.hosts:
            groups.setdefault(host.group, []).append(host)
        groups.setdefault("worker", groups["control_plane"])
        return groups

    def host(self, name: str) -> Host:
        hosts = {host.name: host for host in self.hosts}
        if name not in hosts:
            raise LabError(f"there is no host {name}; this lab has {', '.join(hosts)}")
        return hosts[name]

    def save(self, file: Path) -> None:
        file.write_text(json.dumps({"format": FORMAT, **self._asdict()}))


def load(file: Path) -> Topology:
    stored = json.loads(file.read_text())
    if stored.pop("format", None) != FORMAT:
        raise LabError("this lab was made by another version of tools/lab; remove it with `tools/lab down`")
    return Topology(**stored)
