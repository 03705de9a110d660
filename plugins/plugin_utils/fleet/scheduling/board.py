"""What one pass knows of the fleet, its decisions on that, and its entries in the evidence."""

from __future__ import annotations

import getpass
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime

from ..running import operations
from ..running.means import Means
from ..sources.channels import Head
from ..sources.registry import Cluster
from ..status.ledger import Ledger
from . import agendas, bookkeeping
from .decisions import Decision, State, Work
from .priorities import Situation
from .rollout import Rollout, Stage

_AT_REST = (State.UP_TO_DATE, State.SOAKING, State.HELD, State.WAITING)


class Board:
    """For the pass's main thread only."""

    def __init__(
        self, means: Means, clusters: dict[str, Cluster], heads: Mapping[str, Head], dry: bool, first: bool
    ) -> None:
        self.clusters = clusters
        self._means, self._settings, self._heads = means, means.settings, heads
        self._forced = first and bool(self._settings.fleet_only)
        self._ledger = Ledger(means.store.root, dry)
        self._ended: dict[str, Decision] = {}  # those that get no further turn
        self._ran: dict[str, Decision] = {}
        self._looked: set[str] = set()
        self._turns: dict[tuple[str, ...], Decision] = {}  # how each ended
        self._versions = agendas.Versions(self._settings, self._ledger, heads)
        self._operation: agendas.Operation | None = None
        if name := self._settings.fleet_operation:
            self._operation = agendas.Operation(self._settings, self._ledger, operations.fingerprint(name, means))
        self._agenda = self._operation or self._versions
        with self.editing():
            now = datetime.now(UTC)
            self._catch_up(now)
            self.notice = self._operation.reopen(clusters.values(), now) if self._operation and first else ""
            self._seal(now)

    @contextmanager
    def editing(self) -> Iterator[None]:
        """What is decided and started inside, no other pass can decide otherwise."""
        with self._ledger.editing():
            yield

    @property
    def ran(self) -> list[str]:
        return sorted(self._ran)

    def decisions(self) -> list[Decision]:
        now, histories = datetime.now(UTC), self._ledger.histories
        situation = Situation(
            self._settings, self._heads, histories, self._rollout(), now, self._forced, self._ran, self._looked
        )
        chooser = self._agenda.chooser(situation)
        chosen = chooser.decide_all(each for each in self.clusters.values() if each.id not in self._ended)
        return [self._ended.get(name) or self._after_turns(chosen[name]) for name in self.clusters]

    def stages(self) -> list[Stage]:
        rollout = self._rollout()
        return [stage for entry in self._agenda.newest() for stage in rollout.stages(entry)]

    def steps(self, channel: str, environment: str) -> list[str]:
        """The Kubernetes versions that a cluster there can be taken through. One that was halted on its way is none."""
        rollout, order = self._rollout(), self._settings.fleet_environments
        way = order[: order.index(environment) + 1] if environment in order else [environment]
        named = (each for each in self._ledger.history(channel).entries.values() if each.kubernetes)
        return sorted({each.kubernetes for each in named if not any(rollout.standing(each, at).halted for at in way)})

    def start(self, turn: Decision) -> None:
        """Inside `editing`, and before the run, so that a pass that is killed has still used up its place."""
        self._agenda.start(turn, datetime.now(UTC))

    def note_heads(self, heads: Mapping[str, Head]) -> None:
        """Inside `editing`. Once a channel has moved on, no pass starts its former version on a further cluster."""
        for name, head in heads.items():
            history = self._ledger.history(name)
            if head.digest and not head.error:
                bookkeeping.note_head(history, head, datetime.now(UTC))

    def pass_over(self, ended: Decision) -> None:
        """Its turn could not begin."""
        self._ended[ended.cluster.id], self.clusters[ended.cluster.id] = ended, ended.cluster

    def finish(self, turn: Decision, ended: Decision, touched: bool) -> None:
        """Inside `editing`, while the cluster is still claimed."""
        name, now = ended.cluster.id, datetime.now(UTC)
        self.clusters[name] = ended.cluster
        self._turns[_key(turn)] = ended
        # An unhealthy cluster may yet get the version that mends it.
        if turn.work is Work.LOOK and ended.state in (State.SUCCEEDED, State.UNHEALTHY):
            self._looked.add(name)
        elif ended.state is State.SUCCEEDED:
            self._ran[name] = ended
        else:
            self._ended[name] = ended
        bookkeeping.note_status(self._ledger, ended.cluster, self._means.snapshots.kubernetes)
        self._agenda.finish(turn, ended, touched, now)
        self._seal(now)

    def unfinished(self) -> list[str]:
        """The clusters that the operation, if there is one, has yet to pass on."""
        return self._operation.left(self.decisions()) if self._operation else []

    def conclude(self) -> None:
        if self._operation:
            with self.editing():
                if not self.unfinished():
                    self._operation.close()

    def prune(self) -> set[str] | None:
        """Returns the versions that are still needed, if there is any telling."""
        statuses = [each.status for each in self.clusters.values()]
        in_use = {each.channel for one in statuses for each in (one.current_version, one.next_version) if each}
        with self.editing():
            histories = self._ledger.histories.values()
            if any(each.status_error for each in self.clusters.values()) or any(each.error for each in histories):
                return None
            for entry in [each for history in histories for each in bookkeeping.needless(history, in_use)]:
                self._ledger.forget(entry)
        return in_use.union(*(history.entries for history in histories))

    def _catch_up(self, now: datetime) -> None:
        ledger, clusters = self._ledger, self.clusters.values()
        self.note_heads(self._heads)
        for entry in (each for history in ledger.histories.values() for each in history.entries.values()):
            entry.set_back(now)
        for cluster in clusters:
            bookkeeping.note_status(ledger, cluster, self._means.snapshots.kubernetes)
        bookkeeping.note_environments(ledger, self._versions.members(clusters), clusters)
        if named := bookkeeping.released(ledger, self._heads, self._settings):
            bookkeeping.note_release(named, self._settings.fleet_release, _user(), now)

    def _seal(self, now: datetime) -> None:
        rollout = self._rollout()
        for entry in self._agenda.entries():
            rollout.seal(entry, now)

    def _rollout(self) -> Rollout:
        return Rollout(self._settings, self._agenda.members(self.clusters.values()), self._ledger.histories)

    def _after_turns(self, decision: Decision) -> Decision:
        """No turn is taken twice, so that no cluster can keep another from its own, and every pass ends."""
        if decision.state is State.QUEUED and (before := self._turns.get(_key(decision))):
            decision = Decision(decision.cluster, State.UP_TO_DATE) if before.state is State.SUCCEEDED else before
        ran = self._ran.get(decision.cluster.id)
        if not ran or decision.state not in (*_AT_REST, State.DECOMMISSIONED):
            return decision
        following = decision.reason if decision.state in (State.SOAKING, State.WAITING) else ""
        return replace(ran, cluster=decision.cluster, reason="; ".join(filter(None, (ran.reason, following))))


def _key(turn: Decision) -> tuple[str, ...]:
    after = turn.cluster.status.succeeded_at if turn.work is Work.LOOK else None
    return turn.cluster.id, turn.work, str(turn.target or after)


def _user() -> str:
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"user {os.getuid()}"
