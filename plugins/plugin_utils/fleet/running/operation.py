"""One cluster's run, from saving `next_version` to saving how it ended."""

from __future__ import annotations

from dataclasses import replace
from datetime import UTC, datetime

from ..scheduling.ownership import Owners
from ..scheduling.priorities import Decision, State
from ..sources.records import Record
from ..sources.registry import Cluster
from ..status import reports
from ..status.cluster_status import Identity, Status, Version
from .means import Means
from .outcome import Result
from .visit import Visit


class Operation:
    """The caller has claimed the cluster."""

    def __init__(self, means: Means, owners: Owners, cluster: Cluster, record: Record, target: Version) -> None:
        self._means = means
        self._cluster = cluster
        self._target = target
        self._visit = Visit(means, owners, cluster, record)
        self._status = cluster.status.begun(record, target, datetime.now(UTC))

    def perform(self, reason: str) -> Decision:
        outcome = self._visit.run(self._target, self._begin)
        status, now = self._status, datetime.now(UTC)
        if outcome.result is Result.INTERRUPTED:
            return Decision(self._cluster, State.STOPPED, outcome.reason)
        if outcome.result is Result.TAKEN:
            return self._ended(self._cluster.status.refused(outcome.reason, now), State.BROKEN, outcome.reason)
        if outcome.result is Result.SUCCEEDED:
            return self._ended(status.succeeded(now, outcome.report, outcome.identity), State.SUCCEEDED, reason)
        if outcome.result is Result.STOPPED:
            return self._ended(status.stopped(outcome.report), State.STOPPED, outcome.reason)
        kind = "deadline" if outcome.result is Result.DEADLINE else "run"
        status = status.failed(kind, outcome.reason, now, outcome.report, self._means.settings.fleet_backoff)
        return self._ended(status, State.FAILED, outcome.reason)

    def _begin(self, identity: Identity) -> None:
        self._status = self._status.holding(identity)
        self._means.store.write(self._cluster.id, self._status)

    def _ended(self, status: Status, state: State, reason: str) -> Decision:
        self._means.store.write(self._cluster.id, status)
        reports.prune(self._means.store.folder(self._cluster.id) / "runs", status)
        return Decision(replace(self._cluster, status=status), state, reason, self._target)
