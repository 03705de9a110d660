"""What the hosts have said, and what has been made of it so far."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .....module_utils import flags, layout
from ....declarations import CLUSTER
from ....settings.inventory import CLUSTER_FIELDS, Inventory, listing, parse_variable, shown_value
from ....settings.variables import PREFIX
from ...model.cluster import Survey
from ...specs.named_files import VARIABLES

Json = dict[str, Any]

TITLES = {
    "etcd": "etcd",
    "kube-apiserver": "the API server",
    "kube-controller-manager": "the controller manager",
    "kube-scheduler": "the scheduler",
    "kubelet": "the kubelet",
    "kube-proxy": "kube-proxy",
}


@dataclass(frozen=True)
class Wanted:
    """A variable's value, as it is written."""

    value: Any
    # The inventory may choose another.
    is_free: bool = False
    # It comes about without the variable.
    is_implied: bool = False


@dataclass(frozen=True)
class Copy:
    """A file of one host, for the controller."""

    host: str
    path: str
    digest: str
    # Where Slipway delivers it. Empty for one that a variable of the cluster names.
    dest: str = ""
    mode: int = 0o600
    owner: str = ""
    roles: frozenset[str] = frozenset()


@dataclass
class Draft:
    inventory: Inventory
    surveys: Mapping[str, Survey]
    # Host, or CLUSTER -> variable, without its prefix -> its value.
    wanted: dict[str, dict[str, Wanted]] = field(default_factory=dict)
    # A host and a variable of flags -> those that run and need not be in it, with their values.
    unsaid: dict[tuple[str, str], Json] = field(default_factory=dict)
    # Each a host, a program and a flag of which the inventory must say what becomes.
    left_open: set[tuple[str, str, str]] = field(default_factory=set)
    copies: list[Copy] = field(default_factory=list)
    # Host -> the paths that the variables name there -> the file's `digest` and `mode`, or None for a folder.
    named: dict[str, dict[str, Json | None]] = field(default_factory=dict)
    # Variable -> the file that it names.
    named_copies: dict[str, Copy] = field(default_factory=dict)
    # Control-plane hosts that run workloads.
    workers: list[str] = field(default_factory=list)
    has_external_etcd: bool = False
    # Pairs of a host, or CLUSTER, and a sentence.
    keeps: list[tuple[str, str]] = field(default_factory=list)
    replaces: list[tuple[str, str]] = field(default_factory=list)
    obstacles: list[tuple[str, str]] = field(default_factory=list)

    @cached_property
    def readings(self) -> dict[str, Json]:
        found = ((host, self.surveys[host].kubeadm) for host in sorted(self.inventory.hosts) if host in self.surveys)
        return {host: reading for host, reading in found if reading}

    @cached_property
    def api(self) -> Json | None:
        return next(filter(None, (self.surveys[host].kubeadm_cluster for host in self.readings)), None)

    @cached_property
    def nodes(self) -> list[str]:
        return [host for host in self.running("kubelet") if self.readings[host]["has_kubelet"]]

    def running(self, program: str) -> dict[str, Json]:
        """Host -> how the program is set up there."""
        return {host: own["programs"][program] for host, own in self.readings.items() if program in own["programs"]}

    def flag(self, host: str, program: str, name: str, default: str = "") -> str:
        return str(self.readings[host]["programs"].get(program, {}).get("flags", {}).get(name, [default])[-1])

    def plain_path(self, host: str, path: str) -> str:
        """Kubespray has the certificates in another folder, behind a link from kubeadm's."""
        folder = self.readings[host]["pki_dir"]
        return layout.PKI_DIR + path.removeprefix(folder) if path.startswith(f"{folder}/") else path

    def want(self, host: str, name: str, value: Any, is_free: bool = False, is_implied: bool = False) -> None:
        try:
            parse_variable(PREFIX + name, value)
        except ValueError as error:
            shown = shown_value(PREFIX + name, value) or "what the cluster has"
            self.refuse(
                host, f"{PREFIX}{name} would have to be {shown}, but {error}. Change that in the cluster first."
            )
            return
        self.wanted.setdefault(host, {})[name] = Wanted(value, is_free, is_implied)

    def value(self, name: str, host: str = CLUSTER) -> Any:
        """The one that will hold, with its type."""
        wanted = self.wanted.get(host, {}).get(name)
        listed = self.inventory if PREFIX + name in CLUSTER_FIELDS else self.inventory.hosts[host]
        if wanted is None or (wanted.is_free and name in listed.given):
            return getattr(listed.settings, name)
        return parse_variable(PREFIX + name, wanted.value)

    def node_name(self, host: str) -> str:
        return str(self.value("node_name", host) or host.lower())

    def names_of(self, hosts: Iterable[str]) -> set[str]:
        """As Slipway's certificates have them."""
        return {name for host in hosts for name in (self.node_name(host), self.value("address", host))}

    def agreed(self, what: str, values: Mapping[str, str]) -> str:
        """The one value that these hosts have."""
        if len(set(values.values())) > 1:
            having = {value: [host for host in values if values[host] == value] for value in values.values()}
            listed = "; ".join(f"{value or 'none'} on {listing(hosts)}" for value, hosts in having.items())
            self.refuse(CLUSTER, f"The hosts differ in {what}: {listed}. Give all of them the same.")
        return next(iter(values.values()), "")

    def keep(self, host: str, sentence: str) -> None:
        self.keeps.append((host, sentence))

    def replace(self, host: str, sentence: str) -> None:
        self.replaces.append((host, sentence))

    def refuse(self, host: str, sentence: str) -> None:
        self.obstacles.append((host, sentence))

    def cannot_carry(self, host: str, program: str, flag: str, why: str) -> None:
        """In the way, until the inventory says what becomes of the flag."""
        variable = VARIABLES[program]
        self.left_open.add((host, program, flag))
        if flag not in flags.given(program, getattr(self.inventory.hosts[host].settings, variable)):
            self.refuse(
                host,
                f"--{flag} of {TITLES[program]} cannot be carried over, since {why}. Change it in the cluster first; "
                f"or give `{flag}` another value in {PREFIX}{variable}, or null to do without.",
            )
