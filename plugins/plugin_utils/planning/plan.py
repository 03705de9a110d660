"""What goes into the planner besides the inventory and the surveys, and what comes out."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from ...module_utils.agents.archive import KEYS
from ...module_utils.errors import SlipwayError
from ...module_utils.kube.charts.model import Release
from ..artifacts.software import Piece
from ..declarations import Step
from ..settings.claims import Noticed
from ..settings.inventory import Inventory
from .model.cluster import Cluster, Host, Keys


@dataclass(frozen=True)
class Backup:
    record: dict[str, Any]  # of the host that made it
    versions: dict[str, str]
    created: float
    keys: Keys
    # Only an archive of what a restore has replaced says how far its member had come.
    revision: int = 0
    # For one that lies on a host: that `host`, and its `name` there.
    origin: Mapping[str, str] = field(default_factory=dict)
    # Variable -> its value on the host that made it, of those that stay when they are unset.
    kept: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, manifest: Mapping[str, Any], public: Mapping[str, str]) -> Backup:
        digests = {name.removeprefix(KEYS): digest for name, digest in manifest["sha256"].items()}
        keys = replace(Keys.of(public), digests=digests)
        known = manifest["cluster"], manifest["versions"], manifest["created"], keys
        return cls(*known, manifest.get("revision", 0), kept=manifest.get("kept", {}))


@dataclass(frozen=True)
class ForeignCluster:
    """One that Slipway did not build."""

    kubeconfig: str
    version: str
    servers: list[str]
    nodes: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class ListedCharts:
    """Of one set."""

    # Each release, and whether its entry may take it over.
    take_over: Mapping[Release, bool]
    # The variables whose releases stay although they are not listed.
    keep: frozenset[str] = frozenset()
    # What the charts, and the entries that follow others, add to the step's time.
    seconds: float = 0


@dataclass(frozen=True)
class TaskFile:
    """The operator's, for `maintain`."""

    path: str
    # The same on other controllers, as far as can be.
    name: str
    # With the files that it includes.
    digest: str
    titles: list[str]


@dataclass(frozen=True)
class Controller:
    """What the plan knows of the controller; gathered beforehand, so that planning does no I/O."""

    now: datetime
    new_cluster_id: str
    check_mode: bool = False
    shows_diffs: bool = False
    is_awx_job: bool = False  # its files may go when it ends
    output_dir: str = ""
    # That of the admin.conf there.
    admin_certificate: str = ""
    # Path on the hosts -> digest, for the operator's own CAs and etcd credentials.
    supplied: Mapping[str, str] = field(default_factory=dict)
    # Host -> its images and the operator's software for it.
    payload: Mapping[str, list[Piece]] = field(default_factory=dict)
    registry_cas: Mapping[str, str] = field(default_factory=dict)
    # Project -> the versions of it that slipway_bundle holds.
    held_versions: Mapping[str, list[str]] = field(default_factory=dict)
    # Of the pod network's manifests and charts, if this run applies any.
    network_digest: str = ""
    network_has_chart: bool = False
    # An addon -> the addresses that it hands out.
    pools: Mapping[str, list[str]] = field(default_factory=dict)
    # What other installers' variables ask for.
    claims: Noticed = field(default_factory=Noticed)
    # As it was read, for a planner that must model the cluster anew.
    inventory: Inventory | None = None
    # What this pass is for, in a playbook that has several.
    stage: str = ""
    backup_file: str = ""
    backup: Backup | None = None
    foreign: ForeignCluster | None = None
    task_file: TaskFile | None = None
    # The `script` of a hook -> the files that it stands for.
    scripts: Mapping[str, list[str]] = field(default_factory=dict)
    # (release, version, architecture) -> path on the hosts -> digest, where that needs no download.
    program_digests: Callable[[str, str, str], Mapping[str, str]] = lambda *_release: {}
    # This run, as a lease names it, and the ids of the runs of this controller that are dead.
    holder: Mapping[str, Any] = field(default_factory=dict)
    dead_holders: frozenset[str] = frozenset()
    # The hosts that Ansible still has in the play, in its order, and whether `serial` has split them from others.
    in_play: tuple[str, ...] = ()
    is_batch: bool = False
    forks: int = 5
    # The phases that --tags and --skip-tags leave out.
    left_out: frozenset[str] = frozenset()
    # By the step that applies them, if this run has read the lists.
    charts: Mapping[str, ListedCharts] = field(default_factory=dict)


@dataclass(frozen=True)
class Work:
    """What a step is to do for one host, or for the cluster."""

    arguments: dict[str, Any]
    reasons: list[str] = field(default_factory=list)
    restarts: tuple[str, ...] = ()
    # Later steps can do without it, so its failure does not end the run.
    separable: bool = False
    # Its failure ends the run, whatever the host.
    halts: bool = False
    # Its failure is recorded as ignored.
    best_effort: bool = False
    # It waits for its host's turn.
    in_turn: bool = False
    # It waits for a turn too, but only so that no other member changes beside it. A worker may still be its canary.
    alone: bool = False
    # Nothing builds on it, so tags may leave it out while later steps run.
    can_wait: bool = False
    # One of its components does not serve yet, or no longer.
    is_down: bool = False
    # The components that it answers for. Those that its spec does not make are removed.
    owns: tuple[str, ...] = ()
    # The components that it removes.
    removes: tuple[str, ...] = ()
    # It needs the cluster's lease, though only the step itself can tell whether it will change anything.
    leased: bool = False


@dataclass(frozen=True)
class Task:
    """One of Ansible's: these hosts take these steps."""

    title: str
    phase: str
    steps: tuple[Step, ...]
    # Host -> the names of those that it takes.
    work: dict[str, list[str]]
    # The host that is asked in their place, if the step's `on` does not say.
    delegate: str = ""
    of_cluster: bool = False


@dataclass
class Plan:
    cluster: Cluster  # as it will be
    heading: str = ""
    # Lines below it.
    notes: list[str] = field(default_factory=list)
    leaving: list[Host] = field(default_factory=list)
    host_steps: dict[str, dict[str, Work]] = field(default_factory=dict)  # only hosts that have any
    cluster_steps: dict[str, Work] = field(default_factory=dict)
    # Hosts by what they do for steps of the whole cluster. The steps name these lists.
    helpers: dict[str, list[str]] = field(default_factory=dict)
    # Edge hosts that need programs, and so come after the others.
    far: set[str] = field(default_factory=set)
    # Other workers that need programs. They are prepared as the kubelets start, so that no member waits for them.
    late: set[str] = field(default_factory=set)
    # An upgrade is backed out, so the nodes take their turns before the control plane changes.
    nodes_go_first: bool = False
    # The network has a chart, whose hooks need nodes to run on, and some kubelets are yet to start.
    network_follows_kubelets: bool = False
    # These change first and are proved. Until then, the steps in `held` wait on the others.
    canaries: list[str] = field(default_factory=list)
    held: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # Host -> the steps that tags have left for a later run.
    pending: dict[str, dict[str, Work]] = field(default_factory=dict)
    # The steps of the cluster that they have left out, each with the phase in which it would have run.
    skipped: set[tuple[str, str]] = field(default_factory=set)
    check_mode: bool = False
    tasks: list[Task] = field(default_factory=list)
    # What the run is asked for and cannot do. It does the rest, and then fails.
    shortfalls: list[str] = field(default_factory=list)
    # Why nothing is changed, of a plan that only reads and has something to show first.
    refusals: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # For the operator, once the run has succeeded.
    advice: list[str] = field(default_factory=list)
    # It changes nothing in the cluster, and so needs no lease.
    read_only: bool = False
    status: dict[str, Any] | None = None

    @cached_property
    def hosts(self) -> dict[str, Host]:
        return {**self.cluster.hosts, **{host.name: host for host in self.leaving}}

    def add(self, host: Host, name: str, step: Work) -> None:
        self.host_steps.setdefault(host.name, {})[name] = step

    def assign(self, **helpers: list[Host]) -> None:
        self.helpers.update({name: [host.name for host in hosts] for name, hosts in helpers.items()})

    def waits(self, host: str, step: str) -> bool:
        work = self.host_steps[host][step]
        return work.in_turn or work.alone or step in self.held.get(host, ())

    @property
    def turns(self) -> list[str]:
        """The hosts that take turns, in order."""
        hosts = [name for name, own in self.host_steps.items() if any(w.in_turn or w.alone for w in own.values())]
        others = sorted(set(hosts) - set(self.canaries), key=lambda name: (not self.hosts[name].essential, name))
        return [*self.canaries, *others]


class Refusal(SlipwayError):
    def __init__(self, problems: list[str]) -> None:
        self.problems = list(dict.fromkeys(problems))
        count = "1 problem" if len(self.problems) == 1 else f"{len(self.problems)} problems"
        super().__init__(f"Nothing was changed. {count}:\n" + "\n".join(f"- {each}" for each in self.problems))
