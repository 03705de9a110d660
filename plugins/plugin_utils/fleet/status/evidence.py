"""What each version of a channel has shown in each environment. No edit of a cluster changes it. No I/O."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum

from .cluster_status import Found, Status

# For versions that are known only from the clusters that run them: none of these is newer than another.
LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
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
    failure: str = ""  # it stays until the trial is passed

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
        """Only ever forwards, so that what another pass read a while ago undoes nothing."""
        known = self.trial(environment, cluster)
        merged = known or seen
        if _RANK[seen.progress] > _RANK[merged.progress]:
            merged = replace(merged, progress=seen.progress, at=seen.at)
        failure = "" if merged.progress is Progress.PASSED else (merged.failure or seen.failure)[:_CAUSE_LENGTH]
        if failure != merged.failure:
            merged = replace(merged, failure=failure)
        if merged != known:
            self.amended(environment).trials[cluster] = merged


def kind_of(status: Status, digest: str) -> Kind:
    """Of a run with that version, on a cluster with that status."""
    current, unfinished = status.current_version, status.next_version
    if not current or current.channel == digest:
        return Kind.FIRST
    own = unfinished and unfinished.channel == current.channel and unfinished.cluster != current.cluster
    return Kind.OWN if own and status.failures else Kind.UPDATE


def shown_by(status: Status) -> list[tuple[str, Trial]]:
    """By the version's digest, what a status proves about the channel and the environment that it names."""
    current, unfinished, finding = status.current_version, status.next_version, status.finding
    started, shown = status.started_at or LONG_AGO, []
    if status.failed_channel:
        kind = Kind.UPDATE if current or status.last_version else Kind.FIRST
        shown.append((status.failed_channel, Trial(kind, Progress.STARTED, started, "Its run failed.")))
    if status.decommissioning:
        return shown
    # The record is in a cluster's digest. If that has changed, the current version may have run in another environment.
    if current and (not unfinished or unfinished.cluster == current.cluster):
        verdict = finding.found if finding and not unfinished else None
        kind = Kind.UPDATE if status.last_version and status.last_version.channel != current.channel else Kind.FIRST
        progress = Progress.PASSED if verdict is Found.HEALTHY else Progress.RAN
        failure = finding.cause if finding and verdict is Found.UNHEALTHY else ""
        shown.append((current.channel, Trial(kind, progress, status.succeeded_at or started, failure)))
    if unfinished and not (current and current.channel == unfinished.channel):
        failure = (status.problems[-1].title if status.problems else "Its run failed.") if status.failures else ""
        kind = Kind.UPDATE if current else Kind.FIRST
        shown.insert(0, (unfinished.channel, Trial(kind, Progress.STARTED, started, failure)))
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

    def newest_first(self) -> list[Entry]:
        return sorted(self.entries.values(), key=lambda entry: (entry.seen_at, entry.digest), reverse=True)


def minor(kubernetes: str) -> int | None:
    parts = kubernetes.split(".")
    return int(parts[1]) if len(parts) > 1 and parts[1].isdecimal() else None
