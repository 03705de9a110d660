"""One cluster's turn: its visit, and what the outcome makes of its status."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime

from ..running.means import Means
from ..running.outcome import Outcome, Result
from ..running.visit import Visit
from ..status import reports
from ..status.cluster_status import Found, Identity, Status
from ..status.problems import without_secrets
from .decisions import Decision, State, Work
from .ownership import Owners
from .priorities import OBSTACLES

_FOUND = {Result.UNREACHABLE: Found.UNREACHABLE, Result.WIPED: Found.WIPED}


class Turn:
    """The cluster is claimed until the pass closes `claim`."""

    def __init__(self, means: Means, owners: Owners, decision: Decision, claim: ExitStack) -> None:
        self.decision, self.claim = decision, claim
        self.touched = True  # whether a host may have changed
        self._means, self._owners = means, owners
        self._cluster = decision.cluster
        self._status = decision.cluster.status

    def take(self) -> Decision:
        cluster, store = self._cluster, self._means.store
        try:
            outcome = self._visit()
            self.touched = outcome.touched
            state, status, reason = self._ended(outcome, datetime.now(UTC))
            if outcome.result is not Result.INTERRUPTED:
                store.write(cluster.id, status)
                reports.prune(store.folder(cluster.id) / "runs", status)
        except OSError as error:
            return Decision(cluster, State.FAILED, without_secrets(f"Its status cannot be stored: {error}"))
        visited = replace(cluster, status=status, knowledge=outcome.knowledge)
        return replace(self.decision, cluster=visited, state=state, reason=reason or self.decision.reason)

    def _visit(self) -> Outcome:
        record, target = self._cluster.record, self.decision.target
        assert record, "only a cluster with a record is queued"
        visit = Visit(self._means, self._owners, self._cluster, record)
        if target:
            self._status = self._status.begun(record, target, datetime.now(UTC))
            return visit.run(target, self._begin)
        if self.decision.work is Work.LOOK:
            return visit.look()
        return visit.operate(self._means.settings.fleet_operation, self._begin)

    def _begin(self, identity: Identity) -> None:
        self._status = self._status.holding(identity)
        self._means.store.write(self._cluster.id, self._status)

    def _ended(self, outcome: Outcome, now: datetime) -> tuple[State, Status, str]:
        before, status, result, reason = self._cluster.status, self._status, outcome.result, outcome.reason
        if result is Result.INTERRUPTED:
            return State.STOPPED, before, reason
        if result is Result.UNDECIDED:
            return State.BROKEN, before, reason
        if result is Result.TAKEN:
            return State.BROKEN, before.refused(reason, now), reason
        if result is Result.STOPPED:
            return State.STOPPED, status.stopped(outcome.report or status.report), reason
        if found := _FOUND.get(result):
            # A run that changed nothing leaves no `next_version`, which would let it past the gates next time.
            kept = status if outcome.touched else before
            return OBSTACLES[found], kept.found(found, reason, now, outcome.report, self._cluster.digest), reason
        well = result is Result.SUCCEEDED
        if self.decision.work is Work.LOOK:
            found, state = (Found.HEALTHY, State.SUCCEEDED) if well else (Found.UNHEALTHY, State.UNHEALTHY)
            return state, status.found(found, reason, now, outcome.report, self._cluster.digest), reason
        state = State.SUCCEEDED if well else State.FAILED
        if self.decision.work is Work.OPERATION:
            return state, status.operated("" if well else reason, now, outcome.report), reason
        if well:
            return state, status.succeeded(now, outcome.report, outcome.identity), ""
        kind = "deadline" if result is Result.DEADLINE else "run"
        return state, status.failed(kind, reason, now, outcome.report, self._means.settings.fleet_backoff), reason
