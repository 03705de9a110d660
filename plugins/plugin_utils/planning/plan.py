"""What goes into the planner besides the inventory and the surveys, and what comes out."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from ...module_utils.agents.archive import KEYS
from ...module_utils.errors import SlipwayError
from ..artifacts.software import Piece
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

    @classmethod
    def of(cls, manifest: Mapping[str, Any], public: Mapping[str, str]) -> Backup:
        digests = {name.removeprefix(KEYS): digest for name, digest in manifest["sha256"].items()}
        keys = replace(Keys.of(public), digests=digests)
        return cls(manifest["cluster"], manifest["versions"], manifest["created"], keys, manifest.get("revision", 0))


@dataclass(frozen=True)
class ForeignCluster:
    """One that Slipway did not build."""

    kubeconfig: str
    version: str
    servers: list[str]
    nodes: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Controller:
    """What the plan knows of the controller; gathered beforehand, so that planning does no I/O."""

    now: datetime
    new_cluster_id: str
    check_mode: bool = False
    is_awx_job: bool = False  # its files may go when it ends
    output_dir: str = ""
    # Path on the hosts -> digest, for the operator's own CAs and etcd credentials.
    supplied: Mapping[str, str] = field(default_factory=dict)
    # Host -> its images and the operator's software for it.
    payload: Mapping[str, list[Piece]] = field(default_factory=dict)
    registry_cas: Mapping[str, str] = field(default_factory=dict)
    # Those of a bundle.
    default_versions: Mapping[str, str] = field(default_factory=dict)
    # Of the pod network's manifests, if this run applies any.
    network_digest: str = ""
    # The stage of a rotation that this pass of `rotate_ca` is for.
    stage: str = ""
    backup_file: str = ""
    backup: Backup | None = None
    foreign: ForeignCluster | None = None
    # The `script` of a hook -> the files that it stands for.
    scripts: Mapping[str, list[str]] = field(default_factory=dict)
    # (release, version, architecture) -> path on the hosts -> digest, where that needs no download.
    program_digests: Callable[[str, str, str], Mapping[str, str]] = lambda *_release: {}
    # This run, as a lease names it, and the ids of the runs of this controller that are dead.
    holder: Mapping[str, Any] = field(default_factory=dict)
    dead_holders: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Step:
    arguments: dict[str, Any]
    reasons: list[str] = field(default_factory=list)
    restarts: tuple[str, ...] = ()
    # Later steps can do without it, so its failure does not end the run.
    separable: bool = False
    # Its failure ends the run, whatever the host.
    halts: bool = False
    # Its failure is recorded as ignored.
    best_effort: bool = False


@dataclass
class Plan:
    cluster: Cluster  # as it will be
    heading: str = ""
    leaving: list[Host] = field(default_factory=list)
    host_steps: dict[str, dict[str, Step]] = field(default_factory=dict)  # only hosts that have any
    cluster_steps: dict[str, Step] = field(default_factory=dict)
    # A play's name -> its hosts, in order.
    plays: dict[str, list[str]] = field(default_factory=dict)
    # What the run is asked for and cannot do. It does the rest, and then fails.
    shortfalls: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # For the operator, once the run has succeeded.
    advice: list[str] = field(default_factory=list)
    # It changes nothing in the cluster, and so needs no lease.
    read_only: bool = False
    # The sizes of the batches in which hosts take their turns.
    batches: list[int] = field(default_factory=lambda: [1])
    status: dict[str, Any] | None = None

    @cached_property
    def hosts(self) -> dict[str, Host]:
        return {**self.cluster.hosts, **{host.name: host for host in self.leaving}}

    def add(self, host: Host, name: str, step: Step) -> None:
        self.host_steps.setdefault(host.name, {})[name] = step

    def assign(self, **plays: list[Host]) -> None:
        self.plays.update({play: [host.name for host in hosts] for play, hosts in plays.items()})


class Refusal(SlipwayError):
    def __init__(self, problems: list[str]) -> None:
        self.problems = list(dict.fromkeys(problems))
        count = "1 problem" if len(self.problems) == 1 else f"{len(self.problems)} problems"
        super().__init__(f"Nothing was changed. {count}:\n" + "\n".join(f"- {each}" for each in self.problems))
