"""What each cluster needs, why, and which goes first. No I/O."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from enum import IntEnum, StrEnum
from fnmatch import fnmatchcase

from ...settings.fleet import FleetSettings
from ..running import providers
from ..sources.channels import Head
from ..sources.records import Lifecycle, Record
from ..sources.registry import Cluster
from ..status.cluster_status import Status, Version
from .rollout import Rollout


class Priority(IntEnum):
    RESUME = 1
    DECOMMISSION = 2
    UPDATE = 3
    RESYNC = 4
    RETRY = 5


class State(StrEnum):
    QUEUED = "queued"
    UP_TO_DATE = "up-to-date"
    HELD = "held"
    WAITING = "waiting"
    SOAKING = "soaking"
    UNHEALTHY = "unhealthy"
    UNREACHABLE = "unreachable"
    BLOCKED = "blocked"
    BACKING_OFF = "backing-off"
    BROKEN = "broken"
    DECOMMISSIONED = "decommissioned"
    MISSING = "missing"
    SKIPPED = "skipped"
    # How a turn ended.
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    STOPPED = "stopped"
    BUSY = "busy"


class Work(StrEnum):
    RUN = "run"
    LOOK = "look"
    OPERATION = "operation"


@dataclass(frozen=True)
class Decision:
    cluster: Cluster
    state: State
    reason: str = ""
    target: Version | None = None
    priority: Priority = Priority.UPDATE
    work: Work = Work.RUN
    awaited: frozenset[str] = frozenset()  # those that must run the channel's version before this cluster may


def queue(decisions: Iterable[Decision]) -> list[Decision]:
    """By priority, and then the one that has waited longest."""
    never = datetime.min.replace(tzinfo=UTC)
    queued = (each for each in decisions if each.state is State.QUEUED)
    return sorted(queued, key=lambda each: (each.priority, each.cluster.status.started_at or never, each.cluster.id))


class Chooser:
    def __init__(
        self, settings: FleetSettings, clusters: Iterable[Cluster], heads: Mapping[str, Head], now: datetime
    ) -> None:
        self._settings = settings
        self._heads = heads
        self._now = now
        self._rollout = Rollout(settings.fleet_environments, clusters, heads)

    def decide(self, cluster: Cluster) -> Decision:
        """The first rule that applies."""
        record, status = cluster.record, cluster.status
        if reason := why_skipped(cluster, self._settings):
            return Decision(cluster, State.SKIPPED, reason)
        if cluster.status_error or (cluster.error and not record):
            return Decision(cluster, State.BROKEN, cluster.status_error or cluster.error)
        if not record:
            return Decision(cluster, State.MISSING, "its record is gone; the cluster is left alone")
        if not record.wanted and Lifecycle.DECOMMISSIONED in (record.lifecycle, status.lifecycle):
            untouched = "marked so in its record; nothing was removed" if status.current_version else ""
            return Decision(cluster, State.DECOMMISSIONED, untouched)
        if record.update_block:
            return Decision(cluster, State.BLOCKED, record.update_block)
        if error := cluster.error or self._misconfiguration(record, status):
            return Decision(cluster, State.BROKEN, error)
        return self._provision(cluster, record) if record.wanted else self._decommission(cluster, record)

    def _misconfiguration(self, record: Record, status: Status) -> str:
        if not record.wanted:
            until = record.decommission_unrecorded_until
            if not status.has_run and not (until and self._now.date() <= until):
                return (
                    "No run of it is recorded, so the request to decommission may be an old one, and its hosts may "
                    "carry another cluster. If it is gone, set `lifecycle: decommissioned`. To remove what is on its "
                    f"hosts, set `decommission_unrecorded_until: {self._now.date() + timedelta(days=1)}` in its record."
                )
            if status.provider in ("", record.provider):
                return ""
            return f"It was provisioned by {status.provider}, so {record.provider} may not decommission it."
        if status.current_version and status.provider not in ("", record.provider):
            return f"It was provisioned by {status.provider}, so {record.provider} may not update it."
        order = self._settings.fleet_environments
        # Else `prod` for `production` would get every version untested.
        if order and record.channel and record.environment not in order:
            return f"Its environment is {record.environment!r}, but slipway_fleet_environments has {', '.join(order)}."
        return self._heads[record.channel].error

    def _provision(self, cluster: Cluster, record: Record) -> Decision:
        head, status = self._heads[record.channel], cluster.status
        had = status.next_version or status.current_version
        awaited = self._rollout.awaited(record.channel, record.environment)
        if not awaited or (had and had.channel == head.digest):
            return self._towards(cluster, record, Version(head.digest, cluster.digest, head.commit))
        more = f" and {len(awaited) - 3} more" if len(awaited) > 3 else ""
        waiting = f"the channel's version must first run on {', '.join(heapq.nsmallest(3, awaited))}{more}"
        # Its own changes and its resync do not wait: they go ahead with the version of the channel that it has.
        own = had and self._towards(cluster, record, replace(had, cluster=cluster.digest))
        if not own or own.state is State.UP_TO_DATE:
            return Decision(cluster, State.HELD, waiting, awaited=awaited)
        return replace(own, reason=f"{own.reason}; {waiting}", awaited=awaited)

    def _towards(self, cluster: Cluster, record: Record, target: Version) -> Decision:
        status, current = cluster.status, cluster.status.current_version
        if status.is_pursuing(record, target):
            return self._again(cluster, target)
        if status.next_version and not status.failures:
            return Decision(cluster, State.QUEUED, "resume, with a newer version", target, Priority.RESUME)
        if not current:
            return Decision(cluster, State.QUEUED, "create", target)
        if current != target:
            changed = {
                "channel": current.channel != target.channel,
                "record or inventory": current.cluster != target.cluster,
            }
            reason = "update: changed " + " and ".join(name for name, differs in changed.items() if differs)
            return Decision(cluster, State.QUEUED, reason, target)
        if status.next_version:
            return Decision(cluster, State.QUEUED, "update: back to its version, after a failed run", target)
        if not status.succeeded_at or self._now - status.succeeded_at >= timedelta(seconds=self._settings.fleet_resync):
            return Decision(cluster, State.QUEUED, "resync", target, Priority.RESYNC)
        return Decision(cluster, State.UP_TO_DATE)

    def _decommission(self, cluster: Cluster, record: Record) -> Decision:
        """With the channel as it last worked here, so that a broken channel cannot keep a cluster alive."""
        head, status = self._heads[record.channel], cluster.status
        usable = not head.error and not self._rollout.awaited(record.channel, record.environment)
        newest = Version(head.digest, "", head.commit) if usable else None
        chosen = (status.current_version or newest or status.next_version) if record.channel else None
        target = replace(chosen or Version("", ""), cluster=cluster.digest)
        if status.is_pursuing(record, target):
            return self._again(cluster, target)
        return Decision(cluster, State.QUEUED, "decommission", target, Priority.DECOMMISSION)

    def _again(self, cluster: Cluster, target: Version) -> Decision:
        status = cluster.status
        work = "decommission" if status.decommissioning else "run"
        if status.retry_at and self._now < status.retry_at:
            reason = (
                f"the {work} failed; attempt {status.attempts + 1} is due at {status.retry_at:%Y-%m-%d %H:%M:%S} UTC"
            )
            return Decision(cluster, State.BACKING_OFF, reason)
        # Only once at the front: a cluster that takes every pass down with it would starve the others.
        if status.attempts == 1 and not status.failures:
            return Decision(cluster, State.QUEUED, f"resume an unfinished {work}", target, Priority.RESUME)
        return Decision(
            cluster, State.QUEUED, f"retry the {work}: attempt {status.attempts + 1}", target, Priority.RETRY
        )


def why_skipped(cluster: Cluster, settings: FleetSettings) -> str:
    if not cluster.record and not cluster.status.provider:
        return ""  # nobody knows whose it is, so every pass reports it
    known = cluster.record or cluster.status
    if any(fnmatchcase(known.account, pattern) for pattern in settings.fleet_exclude_accounts):
        return f"the account {known.account!r} is excluded"
    if not any(fnmatchcase(known.account, pattern) for pattern in settings.fleet_accounts or ["*"]):
        return f"the account {known.account!r} is not included"
    if known.provider not in (enabled := providers.enabled(settings)):
        return f"the provider {known.provider} is not enabled; these are: {', '.join(enabled)}"
    return ""
