"""What can be said of a step and of an operation. `steps.py` and `operations.py` say it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

Json = dict[str, Any]

TASK_SECONDS = 300.0
# As a step's `on`: the controller if that reaches the API, and else a control-plane host.
API = "api_runner"
# As a step's `after`: any failure of its host.
FAILURE = "failure"
# Stands for the host of a step that is done once for all.
CLUSTER = ""


@dataclass(frozen=True)
class Step:
    """One kind of work. The plan says which hosts need it, or that the cluster needs it once, and with what."""

    # The plan's work for it has this name.
    name: str
    # Its task's name.
    title: str
    # One of `PHASES` in settings/variables.py: its tag, and the deadline that applies.
    phase: str
    # One of the collection's modules, a module of `components`, or a function of `module_utils`.
    does: ModuleType | Callable[..., Json] | None
    # What the controller does around that, or in its place.
    handler: Callable[[Any, Json], Json] | None = None
    # Arguments that do not depend on the plan.
    given: Mapping[str, Any] = field(default_factory=dict)

    # These name lists of hosts, which the step's planner sets with `plan.assign`. The step runs `on` the first of
    # its list, or `on_each` in turn.
    on: str = ""
    on_each: str = ""
    # A step of the cluster that all of these hosts take side by side.
    hosts: str = ""
    # Of hosts that take their turn together, the first takes it for all.
    once: bool = False
    # It guards all hosts of that turn, so it is taken even if the first has failed.
    guards_batch: bool = False
    # The file in roles/internal/tasks that gives it to Ansible.
    file: str = "task.yml"

    # Its hosts take it one at a time...
    rolls: bool = False
    # ...and its gate is the health of the component of this name. Hosts where that is down first start together.
    gate: str = ""

    # Pods depend on what it changes, so its node is then proved. Until that, the host is marked as unproved.
    needs_proof: bool = False

    # It ends the run in good order, so neither a failure nor a deadline keeps it from starting...
    closing: bool = False
    # ...provided that this step has begun.
    after: str = ""

    # Under tags: it runs whenever the API can be had; it needs only the API; it needs all that comes before it.
    always: bool = False
    stands_alone: bool = False
    needs_all: bool = False

    # Keys pass through it, so its task has `no_log`.
    secret: bool = False
    renews_lease: bool = True
    # A kubelet that joins uses the bootstrap token in it.
    needs_token: bool = False
    seconds: float = TASK_SECONDS
    # What the terminal says during a long wait.
    awaits: str = ""

    @property
    def is_component(self) -> bool:
        return isinstance(self.does, ModuleType) and ".components." in self.does.__name__

    def giving(self, **arguments: Any) -> Step:
        return replace(self, given={**self.given, **arguments})

    def at_once(self, **arguments: Any) -> Step:
        """For members that serve nobody yet, or not any more."""
        return replace(self.giving(**arguments), rolls=False)

    def during(self, phase: str) -> Step:
        return replace(self, phase=phase)


@dataclass(frozen=True)
class Together:
    """Steps that a host takes in one task, without waiting for other hosts in between."""

    title: str
    steps: tuple[Step, ...]
    # Other hosts take this beside them, and give way when they are done.
    meanwhile: Step | None = None

    def __post_init__(self) -> None:
        if any(step.rolls for step in self.steps):
            raise ValueError(f"A step that rolls needs a task for each host, so it cannot be in {self.title!r}.")
        if any(step.secret for step in self.steps):
            raise ValueError(f"A step with keys would hide what the others say, so it cannot be in {self.title!r}.")


@dataclass(frozen=True)
class When:
    """The condition's docstring is shown in the manual."""

    condition: Callable[[Any], bool]
    entries: tuple[Entry, ...]


@dataclass(frozen=True)
class For:
    """Groups of hosts go through the entries, one group after another. The docstring of `groups` is shown too."""

    groups: Callable[[Any], list[list[str]]]
    entries: tuple[Step | Together, ...]
    phase: str = ""
    # It takes the work that waits for its host's turn, and no other entry does.
    in_turn: bool = False


Entry = Step | Together | When | For


def steps_in(*entries: Entry) -> Iterator[Step]:
    for entry in entries:
        if isinstance(entry, Step):
            yield entry
        elif isinstance(entry, Together):
            yield from filter(None, (*entry.steps, entry.meanwhile))
        else:
            yield from steps_in(*entry.entries)


def steps_in_turn(*entries: Entry) -> Iterator[Step]:
    for entry in entries:
        if isinstance(entry, When):
            yield from steps_in_turn(*entry.entries)
        elif isinstance(entry, For) and entry.in_turn:
            yield from steps_in(entry)


@dataclass(frozen=True)
class Operation:
    name: str
    # (cluster, answers, controller, problems) -> the plan
    planner: Callable[..., Any]
    order: tuple[Entry, ...]

    # The survey:
    # It lists the cluster's Nodes; sees whether a kubelet can be redirected; opens slipway_backup_file on the hosts.
    lists_nodes: bool = False
    inspects_kubelet: bool = False
    opens_backup: bool = False
    # It reads where the log of each etcd member ends, and has the hosts look for a quorum.
    inspects_quorum: bool = False
    # It asks how the workloads of the addons are doing.
    lists_workloads: bool = False
    # It reads all that kubeadm has set up.
    inspects_kubeadm: bool = False
    # A host in slipway_nodes is asked even if it is in none of the groups.
    takes_unlisted: bool = False
    # If slipway_nodes has only workers, the other workers are not asked.
    spares_workers: bool = False
    # Otherwise the plan says whether a host that does not answer fails the run.
    fails_silent_hosts: bool = False
    survey_seconds: float = TASK_SECONDS

    # What it reads on the controller. Taking things down, or saving them, must not depend on the operator's files.
    needs_files: bool = True
    reads_manifests: bool = False
    reads_task_file: bool = False
    planning_seconds: float = 1800.0

    # The plan:
    # What would refuse another operation is a finding, and a variable that is not valid counts as unset.
    diagnoses: bool = False
    # The stages of an unfinished adoption in which it may run.
    during_adoption: tuple[str, ...] = ()
    # It needs all hosts of the cluster.
    refuses_limit: bool = False
    # Tags may leave out some of its phases.
    takes_tags: bool = False
    # Otherwise each host keeps the versions that it runs.
    changes_versions: bool = False
    # A change of several nodes is first proved on one.
    has_canary: bool = False
    # The members do not wait for workers that need programs.
    paces_workers: bool = False
    # It sees that the newest backups lie on two hosts.
    copies_backups: bool = False
    # It fails at its end if the cluster cannot have the backups that are asked for.
    owes_backups: bool = False
    # Its planner for a cluster that Slipway did not build.
    foreign_planner: Callable[..., Any] | None = None
    # A role runs it, in a play of the user's.
    is_role: bool = False
