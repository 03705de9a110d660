"""What a pass has decided for a cluster, and the order of those that need work."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import IntEnum, StrEnum

from ..sources.registry import Cluster
from ..status.cluster_status import Version

NEVER = datetime.min.replace(tzinfo=UTC)


class Priority(IntEnum):
    RESUME = 1
    DECOMMISSION = 2
    JUDGE = 3
    UPDATE = 4
    RESYNC = 5
    RETRY = 6
    WATCH = 7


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
    of_status: bool = False  # its trouble lies in the status folder or at the site, and no edit has caused it
    meanwhile: bool = False  # it is held, and this is what it may do until it is not


def queue(decisions: Iterable[Decision]) -> list[Decision]:
    """By priority, and then the one that has waited longest."""
    queued = (each for each in decisions if each.state is State.QUEUED)
    return sorted(queued, key=lambda each: (each.priority, each.cluster.status.started_at or NEVER, each.cluster.id))


def spelled(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
