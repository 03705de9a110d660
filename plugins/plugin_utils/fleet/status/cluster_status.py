"""What is known about a cluster, and how each event changes that."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum

from ..sources.records import Lifecycle, Record
from . import problems
from .problems import Problem

FORMAT = 1
LONGEST_BACKOFF = 6 * 3600.0
OWNERSHIP = "ownership"
OPERATION = "operation"
# The fields of a `Status` that earlier releases did not store.
OPTIONAL = ("identity", "finding", "changed_at")


@dataclass(frozen=True)
class Version:
    channel: str  # the digest of the channel's content; empty without a channel
    cluster: str  # that of the record and the inventory
    commit: str = dataclasses.field(default="", compare=False)  # for people: two commits can have one content

    def __str__(self) -> str:
        return f"{self.channel}#{self.cluster}"


@dataclass(frozen=True)
class Identity:
    """What a cluster effectively is. Empty if no playbook has been started for it, or it has let its hosts go."""

    name: str = ""
    hosts: tuple[str, ...] = ()


class Found(StrEnum):
    HEALTHY = "healthy"
    UNHEALTHY = "unhealthy"
    UNREACHABLE = "unreachable"
    WIPED = "wiped"


@dataclass(frozen=True)
class Finding:
    found: Found
    at: datetime
    cause: str = ""
    folder: str = ""  # the cluster's digest at the time


@dataclass(frozen=True)
class Status:
    lifecycle: str = ""
    last_version: Version | None = None
    current_version: Version | None = None
    next_version: Version | None = None
    # As of the last run, for when the record cannot be read.
    account: str = ""
    environment: str = ""
    provider: str = ""
    channel: str = ""
    # Only from before the evidence was kept with the channel: the last version that failed here.
    failed_channel: str = ""
    # Runs towards `next_version`: those begun, and those that failed.
    attempts: int = 0
    failures: int = 0
    started_at: datetime | None = None
    succeeded_at: datetime | None = None
    changed_at: datetime | None = None  # the last success that was more than a resync: its soak counts from then
    retry_at: datetime | None = None
    report: str = ""
    problems: tuple[Problem, ...] = ()
    identity: Identity | None = None  # none if no run has stored one
    finding: Finding | None = None  # of the last look since its soak, or of a run that could not work on it

    @property
    def has_run(self) -> bool:
        """Whether a playbook may have changed its hosts."""
        return bool(self.current_version or (self.next_version and self.identity != Identity()))

    @property
    def decommissioning(self) -> bool:
        return self.lifecycle == Lifecycle.DECOMMISSION_REQUESTED

    def names(self, channel: str) -> bool:
        """Whether it has, or is on its way to, that version of a channel."""
        return any(version and version.channel == channel for version in (self.current_version, self.next_version))

    def is_found(self, *found: Found) -> bool:
        return bool(self.finding and self.finding.found in found)

    def is_pursuing(self, record: Record, target: Version) -> bool:
        """Whether a run would repeat one that has not succeeded."""
        return self.next_version == target and self.decommissioning != record.wanted

    def begun(self, record: Record, target: Version, now: datetime) -> Status:
        again = self.is_pursuing(record, target)
        building = Lifecycle.READY if self.current_version else Lifecycle.REQUESTED
        return replace(
            self,
            lifecycle=building if record.wanted else Lifecycle.DECOMMISSION_REQUESTED,
            next_version=target,
            account=record.account,
            environment=record.environment,
            provider=record.provider,
            channel=record.channel,
            failed_channel="",
            attempts=self.attempts + 1 if again else 1,
            failures=self.failures if again else 0,
            started_at=now,
            retry_at=None,
            identity=self.identity if self.has_run else Identity(),
            # A run that changes nothing does not make it healthy: only a look does.
            finding=self.finding if self.is_found(Found.UNHEALTHY) and target == self.current_version else None,
        )

    def holding(self, identity: Identity) -> Status:
        """Its earlier hosts too, until a run succeeds without them."""
        hosts = {*identity.hosts, *(self.identity.hosts if self.identity else ())}
        return replace(self, identity=Identity(identity.name, tuple(sorted(hosts))))

    def released(self) -> Status:
        return replace(self, identity=Identity()) if self.identity and self.identity != Identity() else self

    def succeeded(self, now: datetime, report: str, identity: Identity | None = None) -> Status:
        current = None if self.decommissioning else self.next_version
        routine = current == self.current_version and not self.problems
        return replace(
            self,
            lifecycle=Lifecycle.DECOMMISSIONED if self.decommissioning else Lifecycle.READY,
            # A resync must not forget the version before.
            last_version=self.last_version if current == self.current_version else self.current_version,
            current_version=current,
            next_version=None,
            attempts=0,
            failures=0,
            succeeded_at=now,
            changed_at=self.changed_at or self.succeeded_at if routine else now,
            report=report,
            problems=(),
            finding=self.finding if current else None,
            identity=Identity() if self.decommissioning else identity or self.identity,
        )

    def failed(self, kind: str, title: str, now: datetime, report: str, backoff: float) -> Status:
        wait = min(backoff * 2 ** min(self.failures, 30), max(backoff, LONGEST_BACKOFF))
        return replace(
            self,
            failures=self.failures + 1,
            retry_at=now + timedelta(seconds=wait),
            report=report,
            problems=problems.add(self.problems, kind, title, now, report),
        )

    def found(self, found: Found, cause: str, now: datetime, report: str, folder: str) -> Status:
        """Each finding replaces the one before, also among the problems."""
        left = [each for each in self.problems if each.type == found or each.type not in tuple(Found)]
        if found is Found.HEALTHY:
            return replace(self, finding=Finding(found, now), problems=tuple(left))
        listed = problems.add(left, found.value, cause, now, report)
        return replace(self, finding=Finding(found, now, listed[-1].title, folder), problems=listed)

    def operated(self, failure: str, now: datetime, report: str) -> Status:
        """An operation changes no version, and its failure delays no update."""
        reached = (Found.UNREACHABLE, Found.WIPED)
        left = tuple(each for each in self.problems if each.type not in reached and (failure or each.type != OPERATION))
        return replace(
            self,
            report=report,
            problems=problems.add(left, OPERATION, failure, now, report) if failure else left,
            finding=None if self.is_found(*reached) else self.finding,
        )

    def stopped(self, report: str) -> Status:
        """On request, which is no failure: `next_version` stays, so the run is resumed."""
        return replace(self, report=report)

    def misconfigured(self, title: str, now: datetime) -> Status:
        """No backoff: looking again costs nothing."""
        return replace(self, problems=problems.add(self.problems, "configuration", title, now))

    def refused(self, title: str, now: datetime) -> Status:
        """No run has begun, so there is no `next_version` that would pass for one."""
        return replace(self, problems=problems.add(self.problems, OWNERSHIP, title, now))

    def set_back(self, now: datetime) -> Status:
        """Without the times that a clock which was ahead has left, or its soak and its backoff would last till then."""
        moments = (self.started_at, self.succeeded_at, self.changed_at, self.finding.at if self.finding else None)
        if not any(each and is_ahead(each, now) for each in moments):
            return self
        return replace(
            self,
            started_at=self.started_at and min(self.started_at, now),
            succeeded_at=self.succeeded_at and min(self.succeeded_at, now),
            changed_at=self.changed_at and min(self.changed_at, now),
            retry_at=self.retry_at and min(self.retry_at, now),
            finding=self.finding and replace(self.finding, at=min(self.finding.at, now)),
        )

    def mended(self, due: bool = False) -> Status:
        """The configuration can be read again. What only a run can disprove stays while one is unfinished or `due`."""
        standing = (*Found, OPERATION, *([OWNERSHIP] if due else []))
        left = tuple(each for each in self.problems if self.next_version or each.type in standing)
        return self if left == self.problems else replace(self, problems=left)


def is_ahead(moment: datetime, now: datetime) -> bool:
    """By more than the clocks of two controllers differ."""
    return (moment - now).total_seconds() > 60
