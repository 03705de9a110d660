"""What each version of a channel has shown in each environment. No edit of a cluster changes it. No I/O."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum

from ..sources.registry import Cluster
from .cluster_status import Found, Status, Version, is_ahead

# For versions that are known only from the clusters that run them: none of these is newer than another.
LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
# In place of a channel, for the entries of operations. A cluster without a channel has no entry.
OPERATIONS = ""
_CAUSE_LENGTH = 300


class Kind(StrEnum):
    UPDATE = "update"  # only these spend the budget
    FIRST = "first"  # a first deploy, or a move: it risks nothing that worked, and proves no update
    OWN = "own"  # it was already failing for a change of its own


class Progress(StrEnum):
    STARTED = "started"
    RAN = "ran"
    PASSED = "passed"


_RANK = {progress: rank for rank, progress in enumerate(Progress)}


@dataclass(frozen=True)
class Trial:
    """One version on one cluster."""

    kind: Kind
    progress: Progress
    at: datetime
    failure: str = ""  # only a healthy look ends it; after it has passed, this is a relapse
    looked_at: datetime | None = None  # of the look that last changed the verdict
    folder: str = ""  # the cluster's digest when it was last healthy
    excused: bool = False  # the relapse followed a change of its own

    @property
    def spends(self) -> bool:
        return bool(self.failure) and self.kind is Kind.UPDATE and not self.excused

    def after(self, seen: Trial) -> Trial:
        """Only ever forwards, so that what another pass read a while ago undoes nothing."""
        has_passed, failure = self.progress is Progress.PASSED, seen.failure[:_CAUSE_LENGTH]
        further = _RANK[seen.progress] > _RANK[self.progress]
        trial = replace(self, progress=seen.progress, at=seen.at) if further else self
        if not seen.looked_at:
            return trial if has_passed or self.failure or not failure else replace(trial, failure=failure)
        if self.looked_at and seen.looked_at <= self.looked_at:
            return trial
        if failure:
            excused = self.excused if self.failure else has_passed and seen.folder != self.folder
            return replace(trial, failure=self.failure or failure, looked_at=seen.looked_at, excused=excused)
        if has_passed and not self.failure and seen.folder == self.folder:
            return trial
        return replace(trial, failure="", looked_at=seen.looked_at, folder=seen.folder, excused=False)

    def is_outdated_by(self, run: Kind) -> bool:
        """Going back to a version is an update like any other, and can fail."""
        return self.progress is Progress.PASSED and run is not Kind.FIRST


@dataclass
class Proof:
    """One version in one environment."""

    trials: dict[str, Trial] = field(default_factory=dict)
    complete_at: datetime | None = None
    released: str = ""  # when and by whom
    released_as: str = ""

    @property
    def entered(self) -> bool:
        """Whether a run of the version has succeeded here."""
        return bool(self.complete_at) or any(each.progress is not Progress.STARTED for each in self.trials.values())


@dataclass
class Entry:
    """One version of a channel. Without a channel, it is an operation on a selection of clusters."""

    channel: str
    digest: str
    seen_at: datetime = LONG_AGO  # when it last became the channel's newest
    commit: str = ""
    kubernetes: str = ""
    proofs: dict[str, Proof] = field(default_factory=dict)
    finished: bool = False  # only an operation ever is
    unsaved: bool = field(default=True, compare=False)

    @property
    def name(self) -> str:
        return (self.commit or self.digest)[:7]

    def proof(self, environment: str) -> Proof:
        return self.proofs.get(environment) or Proof()

    def trial(self, environment: str, cluster: str) -> Trial | None:
        return self.proofs[environment].trials.get(cluster) if environment in self.proofs else None

    def amended(self, environment: str) -> Proof:
        self.unsaved = True
        return self.proofs.setdefault(environment, Proof())

    def start(self, environment: str, cluster: str, kind: Kind, now: datetime) -> None:
        known = self.trial(environment, cluster)
        if not known or known.is_outdated_by(kind):
            known = Trial(kind, Progress.STARTED, now)
        if known.progress is Progress.STARTED:
            self.amended(environment).trials[cluster] = replace(known, at=now)

    def withdraw(self, environment: str, cluster: str) -> None:
        """The run changed nothing after all."""
        known = self.trial(environment, cluster)
        if known and known.progress is Progress.STARTED and not known.failure:
            del self.amended(environment).trials[cluster]

    def note(self, environment: str, cluster: str, seen: Trial) -> None:
        known = self.trial(environment, cluster)
        merged = (known or Trial(seen.kind, Progress.STARTED, seen.at)).after(seen)
        if merged != known:
            self.amended(environment).trials[cluster] = merged

    def set_back(self, now: datetime) -> None:
        """The times that a clock which was ahead has left."""
        for environment, proof in self.proofs.items():
            for name, trial in proof.trials.items():
                if is_ahead(max(trial.at, trial.looked_at or trial.at), now):
                    looked_at = trial.looked_at and min(trial.looked_at, now)
                    self.amended(environment).trials[name] = replace(trial, at=min(trial.at, now), looked_at=looked_at)


def _kind(before: Version | None, digest: str) -> Kind:
    return Kind.UPDATE if before and before.channel != digest else Kind.FIRST


def shown_by(status: Status) -> list[tuple[str, Trial]]:
    """By the version's digest, what a status proves about the channel and the environment that it names.

    The kinds count only where no pass has recorded the trial's start.
    """
    current, unfinished, finding = status.current_version, status.next_version, status.finding
    started, shown = status.started_at or LONG_AGO, []
    if unfinished and not status.decommissioning and not (current and current.channel == unfinished.channel):
        failure = (status.problems[-1].title if status.problems else "Its run failed.") if status.failures else ""
        shown.append(
            (unfinished.channel, Trial(_kind(current, unfinished.channel), Progress.STARTED, started, failure))
        )
    if status.failed_channel:
        kind = _kind(current or status.last_version, status.failed_channel)
        shown.append((status.failed_channel, Trial(kind, Progress.STARTED, started, "Its run failed.")))
    # The record is in a cluster's digest. If that has changed, the current version may have run in another environment.
    if current and not status.decommissioning and (not unfinished or unfinished.cluster == current.cluster):
        trial = Trial(_kind(status.last_version, current.channel), Progress.RAN, status.succeeded_at or started)
        if finding and not unfinished and finding.found in (Found.HEALTHY, Found.UNHEALTHY):
            progress = Progress.PASSED if finding.found is Found.HEALTHY else Progress.RAN
            trial = Trial(trial.kind, progress, trial.at, finding.cause, finding.at, current.cluster)
        shown.append((current.channel, trial))
    return [(digest, trial) for digest, trial in shown if digest]


@dataclass
class History:
    """One channel's versions, and the environments that have or had clusters on it."""

    channel: str
    entries: dict[str, Entry] = field(default_factory=dict)
    environments: set[str] = field(default_factory=set)
    error: str = ""

    def entry(self, digest: str) -> Entry:
        if digest not in self.entries:
            self.entries[digest] = Entry(self.channel, digest)
        return self.entries[digest]

    def runs(self, cluster: Cluster) -> str | None:
        """The version that it has, also if its status was lost; "" for an unknown one; none if it is not built."""
        status = cluster.status
        if status.current_version or status.last_version:
            return status.current_version.channel if status.current_version else None
        ran = [
            (trial.at, entry.digest)
            for entry in self.entries.values()
            for proof in entry.proofs.values()
            if (trial := proof.trials.get(cluster.id)) and trial.progress is not Progress.STARTED
        ]
        return max(ran)[1] if ran else "" if cluster.knowledge.founded and not status.lifecycle else None

    def kind_of(self, cluster: Cluster, digest: str) -> Kind:
        """Of a run with that version."""
        if self.runs(cluster) in (None, digest):
            return Kind.FIRST
        had, begun = cluster.status.current_version, cluster.status.next_version
        own = had and begun and begun.channel == had.channel and begun.cluster != had.cluster
        return Kind.OWN if own and cluster.status.failures else Kind.UPDATE

    def newest_first(self) -> list[Entry]:
        return sorted(self.entries.values(), key=lambda entry: (entry.seen_at, entry.digest), reverse=True)


def minor(kubernetes: str) -> int | None:
    parts = kubernetes.split(".")
    return int(parts[1]) if len(parts) > 1 and parts[1].isdecimal() else None
