"""The cluster as it should be, with every default and every detected value filled in."""

from __future__ import annotations

import ipaddress
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ....module_utils import layout
from ....module_utils.components import runtime
from ....module_utils.host.inspection.facts import Facts
from ....module_utils.host.reconcile.observation import Observation
from ....module_utils.host.reconcile.resources import digest_of
from ....module_utils.host.records.identity import FORMED
from ....module_utils.signed_tokens import key_ids
from ...artifacts import network_releases, version_table
from ...artifacts.releases import ARCHITECTURES, RELEASES
from ...pki.rotation import Mark
from ...settings.roles import CONTROL_PLANE, ESSENTIAL_ROLES, LOADBALANCE, WORKER, YURT_MODES
from ...settings.variables import ClusterSettings, HostSettings


@dataclass(frozen=True)
class Survey:
    facts: Facts
    host: Observation = field(default_factory=Observation)
    identity: dict[str, Any] | None = None
    # What its units tell of the record, if that is lost.
    remains: dict[str, Any] | None = None
    # State file -> whether its copy makes up for it.
    damaged: dict[str, bool] = field(default_factory=dict)
    lacks_copies: bool = False
    boot_id: str = ""
    # Tells the machine from all others; empty if nothing does.
    machine: str = ""
    # Names the backup.
    unfinished_restore: str | None = None
    unfinished_recovery: bool = False
    # The `name` of the archive that keeps what that restore replaces, and the `versions` in it.
    before_restore: dict[str, Any] | None = None
    # It has set aside the encryption configuration that a restore replaced.
    has_displaced_key: bool = False
    # Component -> why its running unit is unhealthy.
    problems: dict[str, str] = field(default_factory=dict)
    certificates: dict[str, str] = field(default_factory=dict)
    has_etcd_data: bool = False
    # Program -> folder -> why its data cannot be there.
    folder_obstacles: dict[str, dict[str, str]] = field(default_factory=dict)
    has_state: bool = False
    # Address -> {"name", "learner"}, if this host runs a member.
    etcd_members: dict[str, dict[str, Any]] | None = None
    # Its `size`, `in_use`, `id` and `alarms`, whether it `leads`, and whether it is `out_of_space`.
    etcd_status: dict[str, Any] | None = None
    # What the member dies of, if that is its data, and why there is no room to rebuild it.
    etcd_damage: str = ""
    etcd_lacks_room: str = ""
    # Of its data: etcd's `cluster` id, the `epoch`, and the later one that it knows itself to be `outdated_by`.
    etcd_origin: dict[str, Any] | None = None
    # For `recover`. Its log's `fault`; or the term and index at its `end`, when it was `written`, and `lacks_room`.
    etcd_log: dict[str, Any] | None = None
    # Address -> the `cluster` id and `epoch` of each member that it finds with a quorum.
    etcd_quorums: dict[str, dict[str, Any]] = field(default_factory=dict)
    reaches_api: bool = False
    # Node -> {"address", "ready", "boot_id"}, if that was asked for and this host runs an API server.
    nodes: dict[str, dict[str, Any]] | None = None
    # With those: the `names` of the first few, whether there are `more`, and the `warning` that a new one gets.
    network_policies: dict[str, Any] | None = None
    # And the newest revision of each Helm release, as `module_utils/kube/charts/history.py` describes it.
    releases: list[dict[str, Any]] | None = None
    # For `status`, those of the addons, as `module_utils/kube/addons/workloads.py` describes them.
    workloads: list[dict[str, Any]] | None = None
    # {"obstacles", "static_pod_dir", "server"}, for a conversion.
    kubelet: dict[str, Any] | None = None
    # The API server at which a hub joined by a token.
    hub_joined_at: str = ""
    hub_has_old_ca: bool = False
    # {"serial", "stage"}, on a host that has the cluster's keys.
    rotation: dict[str, Any] | None = None
    # The IDs of the keys in its sa.pub.
    token_keys: list[str] = field(default_factory=list)
    # Seconds ago.
    last_backup: float | None = None
    # The files in its folder of backups.
    backups: list[str] = field(default_factory=list)
    # Its `schedule`, `keep` and `command`, whether their files are `intact`, and the `age` of those.
    backup_policy: dict[str, Any] | None = None
    backup_trouble: str = ""
    # Why systemd does not take slipway_backup_schedule.
    schedule_fault: str = ""
    # Of the archive to restore, if it lies here: its `fault`, or its `manifest` and its `public` keys.
    named_backup: dict[str, Any] | None = None
    lease: dict[str, Any] | None = None
    # When it last `renewed` a certificate by itself, and any `failure` of that.
    renewal: dict[str, Any] = field(default_factory=dict)
    pending_hooks: list[dict[str, Any]] = field(default_factory=list)
    # Component -> the settings that it was made with, of those that stay when they are unset.
    kept: dict[str, dict[str, Any]] = field(default_factory=dict)
    # Those that slipway_files names and the host lacks.
    unknown_owners: list[str] = field(default_factory=list)
    # What it has of the things that its variables ask for: see `inspection/requested.py`.
    requested: dict[str, Any] = field(default_factory=dict)
    # For the `wanted` and the `running` OIDC issuers: URL -> why the host cannot use it, or nothing.
    issuers: dict[str, dict[str, str]] = field(default_factory=dict)
    # The node has changed since a pod last proved it.
    unproved: bool = False
    # The digest of the pod network's manifests at that proof.
    proved_network: str = ""
    # The last `job` of `maintain` on it, the `stage` that this has reached, and the `age` of that.
    maintenance: dict[str, Any] | None = None
    # It is part of a cluster of kubeadm's.
    has_kubeadm: bool = False
    # The stage that `adopt` has reached on it, until that is over.
    adoption: str = ""
    # For `adopt`: the host as kubeadm has or had it, and the cluster as its API server tells.
    kubeadm: dict[str, Any] | None = None
    kubeadm_cluster: dict[str, Any] | None = None
    # Seconds that the host's clock is surely ahead of the controller's.
    clock_offset: float = 0

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Survey:
        return cls(**{**record, "facts": Facts(**record["facts"]), "host": Observation.from_record(record["host"])})

    @property
    def formed(self) -> bool:
        return self.identity is not None and self.identity["state"] == FORMED

    @property
    def architecture(self) -> str:
        return ARCHITECTURES.get(self.facts.machine, "")

    def serves(self, component: str) -> bool:
        entry = self.host.ledger.get(component)
        runs = entry is not None and (not entry.unit or self.host.units[entry.unit].active)
        return runs and component not in self.problems

    def version_of(self, component: str) -> str:
        return self.host.ledger[component].version if component in self.host.ledger else ""

    @property
    def firewall(self) -> str:
        firewalld = self.host.units.get("firewalld")
        return "firewalld" if firewalld and firewalld.active else "ufw" if self.facts.ufw_enabled else "none"


@dataclass(frozen=True)
class Keys:
    """What is public of the cluster's keys."""

    digests: Mapping[str, str]
    certificates: Mapping[str, str]
    mark: Mark
    # The IDs of the keys whose tokens are trusted. The first one signs.
    token_keys: tuple[str, ...] = ()
    # Path -> the hosts that have it so. None has those of a backup.
    sources: Mapping[str, list[str]] = field(default_factory=dict)
    # Path -> content, of what no host has but is no secret and can be worked out.
    rebuilt: Mapping[str, str] = field(default_factory=dict)
    # Changed by the operator, and taken as they are.
    accepted: tuple[str, ...] = ()
    # What a restore does with its archive's encryption configuration: `take` it, `borrow` its keys, or nothing.
    archived: str = ""

    @property
    def stage(self) -> str:
        return self.mark.stage

    @classmethod
    def of(cls, contents: Mapping[str, str]) -> Keys:
        public = {path: content for path, content in contents.items() if path.endswith(".crt")}
        digests = {path: digest_of(content) for path, content in contents.items()}
        token_keys = key_ids(contents.get(layout.SERVICE_ACCOUNT_PUBLIC_KEY, ""))
        return cls(digests, public, Mark.of(json.loads(contents[layout.ROTATION])), tuple(token_keys))


@dataclass(frozen=True)
class Silence:
    """Why a host gave no survey."""

    reason: str
    unreachable: bool = True


class Unreached(str):
    """A refusal or a shortfall that ends once the hosts answer again."""


Answers = Mapping[str, Survey | Silence]


@dataclass(frozen=True)
class Host:
    name: str
    node_name: str
    address: str  # empty for a host that did not answer and is not on record
    roles: frozenset[str]
    # Leaving a group takes no role away, so `roles` may have more.
    listed_roles: frozenset[str]
    settings: HostSettings
    survey: Survey | None
    selected: bool  # within --limit
    second_address: str = ""  # of the other family, in a dual stack
    given: frozenset[str] = frozenset()  # its variables that are set
    ansible_host: str = ""
    # It holds etcd's data from before a `restore` or a `recover`.
    outdated: bool = False
    # The epoch from which `recover` has gone on without it.
    lost: int = 0

    @property
    def is_left_behind(self) -> bool:
        """Nothing may point at it, until a run joins it again."""
        return bool(self.outdated or self.lost) and not (self.survey and self.selected)

    @property
    def yurt_mode(self) -> str:
        return next((mode for role, mode in YURT_MODES.items() if role in self.roles), "")

    @property
    def essential(self) -> bool:
        return bool(self.roles & ESSENTIAL_ROLES)

    @property
    def is_node(self) -> bool:
        return bool(self.roles & {CONTROL_PLANE, WORKER})

    @property
    def has_our_runtime(self) -> bool:
        return self.is_node and not self.settings.runtime_endpoint

    @property
    def seen(self) -> Survey:
        assert self.survey is not None
        return self.survey

    def serves(self, component: str) -> bool:
        return self.survey is not None and self.survey.serves(component)

    @property
    def could_confine(self) -> bool:
        """Its pods, with SELinux. A permissive host works without the rules, so it is not made to find them."""
        has_rules = self.seen.facts.selinux_policy.get("has_containers") or self.seen.facts.selinux == "enforcing"
        return bool(has_rules) and self.has_our_runtime

    def link(self, address: str = "") -> dict[str, Any] | None:
        """The interface that has the host's address, or the one given."""
        return next((each for each in self.seen.facts.addresses if each["address"] == (address or self.address)), None)


@dataclass(frozen=True)
class Cluster:
    id: str
    formed: bool
    settings: ClusterSettings
    versions: dict[str, str]
    hosts: dict[str, Host]  # sorted by name, so that nothing depends on the inventory's order
    # The newest identity record that a host has, if any.
    record: dict[str, Any] | None
    # The control-plane hosts that between them have the cluster's keys intact; first the one with most.
    key_holders: list[Host]
    # Address -> {"name", "learner"}, as a running member has it.
    etcd_members: dict[str, dict[str, Any]] | None = None

    # Of etcd's data: when it was last restored or recovered, as far as any host knows.
    epoch: int = 0

    # None for a cluster that has none yet, or whose keys are out of reach.
    keys: Keys | None = None
    # A key file that no host has intact -> the digest that each host has in its place.
    spoiled_keys: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # Only `site` and `restore` change the version of what a host runs.
    changes_versions: bool = True
    restoring: bool = False
    # Host -> a file that a restore replaces -> where it is kept.
    set_aside: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # The keys that lost hosts held: see `exposure.py`.
    exposed: tuple[dict[str, Any], ...] = ()
    # The cluster's variables that are set, without their prefix.
    given: frozenset[str] = frozenset()
    # By the inventory, the nodes or the archives that they get.
    found_pause_image: str = ""
    # Project -> the versions in the operator's bundle.
    held_versions: Mapping[str, list[str]] = field(default_factory=dict)

    @property
    def network_version(self) -> str:
        return network_releases.chosen(self.settings.network, self.record, self.held_versions)

    @cached_property
    def pause_image(self) -> str:
        kept = self.record and self.record.get("kept", {}).get("pause_image", version_table.UNRECORDED_PAUSE)
        return self.found_pause_image or kept or f"{version_table.PAUSE_REPOSITORY}:{version_table.PAUSE}"

    @cached_property
    def left_unconfined(self) -> list[str]:
        """Nodes whose containerd runs without SELinux's rules, which it could have, and nobody has decided."""
        ledgers = {host.name: host.seen.host.ledger for host in self.surveyed if host.could_confine}
        bare = [name for name, ledger in ledgers.items() if "containerd" in ledger and runtime.POLICY not in ledger]
        return [] if "confine_pods" in self.given else bare

    def confines(self, host: Host) -> bool:
        """That breaks pods that use the host's folders, so a cluster that runs without it waits to be told."""
        is_wanted = runtime.POLICY in host.seen.host.ledger if self.left_unconfined else self.settings.confine_pods
        return host.could_confine and is_wanted

    def proxies(self, host: Host) -> bool:
        """Whether the host is to run kube-proxy."""
        return host.is_node and self.settings.proxy_mode != "none"

    def proxy_mode_on(self, host: Host) -> str:
        own = host.settings.kube_proxy_config.get("mode", self.settings.proxy_mode)
        return str(own) if self.proxies(host) else "none"

    def version_on(self, host: Host, component: str) -> str:
        kept = "" if self.changes_versions or host.survey is None else host.survey.version_of(component)
        return kept or self.versions[RELEASES[component].project]

    def ca(self, name: str = "ca") -> str | None:
        return self.keys.certificates.get(layout.certificate(name)) if self.keys else None

    @cached_property
    def nodes(self) -> dict[str, dict[str, Any]] | None:
        """As an API server lists them, if one was asked."""
        return next((host.seen.nodes for host in self.surveyed if host.seen.nodes is not None), None)

    @cached_property
    def service_range(self) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
        """The first, whose family is the cluster's own."""
        return ipaddress.ip_network(self.settings.service_cidr.split(",")[0])

    def without(self, names: Collection[str]) -> Cluster:
        dropped = set(names)
        hosts = {name: host for name, host in self.hosts.items() if name not in dropped}
        return replace(self, hosts=hosts, key_holders=[host for host in self.key_holders if host.name in hosts])

    def selecting(self, names: Collection[str]) -> Cluster:
        """Narrows the selection."""
        hosts = {name: replace(host, selected=host.selected and name in names) for name, host in self.hosts.items()}
        return replace(self, hosts=hosts, key_holders=[hosts[host.name] for host in self.key_holders])

    def find(self, word: str) -> Host | None:
        """By inventory name, node name or address."""
        return self.hosts.get(word) or self._by_node_name_or_address.get(word.lower())

    @cached_property
    def _by_node_name_or_address(self) -> dict[str, Host]:
        """Of several, the first."""
        return {word: host for host in reversed(self.hosts.values()) for word in (host.node_name, host.address)}

    def named(self, problems: list[str]) -> list[Host]:
        """The hosts in slipway_nodes."""
        found = {word: self.find(word) for word in self.settings.nodes}
        problems += [f"slipway_nodes names {word}, which is not in the inventory." for word in found if not found[word]]
        return list({host.name: host for host in found.values() if host}.values())

    def is_new(self, host: Host) -> bool:
        """Whether the host is surely no member yet. Only essential ones are on record, so a silent worker may be."""
        if host.node_name in (self.record or {}).get("members", {}):
            return False
        return host.essential if host.survey is None else host.survey.identity is None

    def having(self, role: str) -> list[Host]:
        return [host for host in self.essential if role in host.roles]

    @cached_property
    def essential(self) -> list[Host]:
        return [host for host in self.hosts.values() if host.essential and not host.is_left_behind]

    @cached_property
    def surveyed(self) -> list[Host]:
        return [host for host in self.hosts.values() if host.survey]

    @property
    def manages_etcd(self) -> bool:
        return not self.settings.etcd_endpoints

    @cached_property
    def shared_endpoint(self) -> tuple[str, int] | None:
        """The one address that stands for all API servers, if the cluster has one."""
        balancers = self.having(LOADBALANCE)
        default_port = self.settings.loadbalancer_port if balancers else layout.API_PORT
        if self.settings.api_endpoint:
            return self.settings.api_endpoint[0], self.settings.api_endpoint[1] or default_port
        return (self.settings.virtual_ip or balancers[0].address, default_port) if balancers else None

    @cached_property
    def uses_local_proxy(self) -> bool:
        return self.shared_endpoint is None and sum(CONTROL_PLANE in host.roles for host in self.hosts.values()) > 1

    @cached_property
    def endpoint(self) -> str:
        """Where nodes reach the API."""
        if self.uses_local_proxy:
            return layout.url("127.0.0.1", layout.LOCAL_PROXY_PORT)
        return layout.url(*self.outside_endpoint)

    @cached_property
    def outside_endpoint(self) -> tuple[str, int]:
        """Where a host that is no node reaches the API."""
        return self.shared_endpoint or (self.having(CONTROL_PLANE)[0].address, layout.API_PORT)

    @cached_property
    def dns_address(self) -> str:
        return self.settings.dns_address or str(self.service_range[10])

    @cached_property
    def api_names(self) -> list[str]:
        """What every API server's certificate must name, besides its own host."""
        service = ["kubernetes", "kubernetes.default", "kubernetes.default.svc"]
        names = {
            *service,
            f"kubernetes.default.svc.{self.settings.dns_domain}",
            str(self.service_range[1]),
            "localhost",
            "127.0.0.1",
            self.settings.virtual_ip,
            self.shared_endpoint[0] if self.shared_endpoint else "",
            *(host.address for host in self.having(LOADBALANCE)),
            *self.settings.api_sans,
        }
        return sorted(names - {""})
