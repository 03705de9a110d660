"""What one pass knows of the fleet, its decisions on that, and its entries in the evidence."""

from __future__ import annotations

import getpass
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime

from ....module_utils.errors import SlipwayError
from ..running import operations
from ..running.means import Means
from ..sources.channels import Head
from ..sources.registry import Cluster
from ..status.evidence import Entry, Kind, kind_of
from ..status.ledger import Ledger
from . import bookkeeping, campaigns, membership
from .decisions import Decision, State, Work
from .membership import Membership
from .priorities import Chooser, Situation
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
        operation = self._settings.fleet_operation
        self._campaign = operation and campaigns.name(self._settings, operations.fingerprint(operation, means))
        with self.editing():
            self._catch_up(first)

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
        chooser = campaigns.Campaign(situation, self._operation()) if self._campaign else Chooser(situation)
        chosen = chooser.decide_all(each for each in self.clusters.values() if each.id not in self._ended)
        return [self._ended.get(name) or self._after_turns(chosen[name]) for name in self.clusters]

    def stages(self) -> list[Stage]:
        rollout = self._rollout()
        entries = [self._operation()] if self._campaign else self._newest()
        return [stage for entry in entries for stage in rollout.stages(entry)]

    def steps(self, channel: str) -> list[str]:
        """The Kubernetes versions that a cluster of the channel can be taken through."""
        return sorted({each.kubernetes for each in self._ledger.history(channel).entries.values() if each.kubernetes})

    def start(self, turn: Decision) -> None:
        """Inside `editing`, and before the run, so that a pass that is killed has still used up its place."""
        if trial := self._trial(turn):
            entry, environment = trial
            kind = Kind.UPDATE if self._campaign else kind_of(turn.cluster.status, entry.digest)
            entry.start(environment, turn.cluster.id, kind, datetime.now(UTC))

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
        if self._campaign:
            campaigns.note(self._operation(), turn, ended, self._settings.fleet_operation, now)
        if not touched and (trial := self._trial(turn)):
            entry, environment = trial
            # An earlier run towards it may have left the cluster half way.
            if self._campaign or not ended.cluster.status.names(entry.digest):
                entry.withdraw(environment, name)
        self._seal(now)

    def unfinished(self, decisions: list[Decision]) -> list[str]:
        """The clusters that the operation, if there is one, has yet to pass on."""
        return campaigns.left(self._operation(), decisions, self._settings) if self._campaign else []

    def conclude(self) -> None:
        if self._campaign:
            with self.editing():
                if not self.unfinished(self.decisions()):
                    self._operation().finished = self._operation().unsaved = True

    def prune(self) -> set[str] | None:
        """Returns the versions that are still needed, if there is any telling."""
        statuses = [each.status for each in self.clusters.values()]
        in_use = {each.channel for one in statuses for each in (one.current_version, one.next_version) if each}
        with self.editing():
            histories = self._ledger.histories.values()
            if any(each.status_error for each in self.clusters.values()) or any(each.error for each in histories):
                return None
            for history in histories:
                done = [each for each in history.newest_first()[bookkeeping.KEPT_VERSIONS :] if each.finished]
                for entry in bookkeeping.needless(history, in_use) if history.channel else done:
                    self._ledger.forget(entry)
        return in_use.union(*(history.entries for history in histories))

    def _catch_up(self, first: bool) -> None:
        ledger, now = self._ledger, datetime.now(UTC)
        for name, head in self._heads.items():
            history = ledger.history(name)
            if head.digest and not head.error:
                bookkeeping.note_head(history, head, now)
        for cluster in self.clusters.values():
            bookkeeping.note_status(ledger, cluster, self._means.snapshots.kubernetes)
        bookkeeping.note_environments(ledger, self._fleet(), self.clusters.values())
        if entry := bookkeeping.released(ledger, self._heads, self._settings):
            bookkeeping.note_release(entry, self._settings.fleet_release, _user(), now)
        if self._campaign and (error := ledger.history("").error):
            raise SlipwayError(error)
        if self._campaign and first:
            campaigns.reopen(self._operation(), self._settings)
            self._operation().seen_at = now
        self._seal(now)

    def _seal(self, now: datetime) -> None:
        rollout = self._rollout()
        versions = (each for name in self._heads if name for each in self._ledger.history(name).entries.values())
        for entry in [self._operation()] if self._campaign else versions:
            rollout.seal(entry, now)

    def _fleet(self) -> Membership:
        return membership.of_fleet(self.clusters.values(), self._settings, self._ledger.histories.values())

    def _rollout(self) -> Rollout:
        members = campaigns.membership(self.clusters.values(), self._settings) if self._campaign else self._fleet()
        return Rollout(self._settings, members, self._ledger.histories)

    def _operation(self) -> Entry:
        return self._ledger.history("").entry(self._campaign)

    def _newest(self) -> list[Entry]:
        known = (self._ledger.history(name).entries.get(head.digest) for name, head in self._heads.items() if name)
        return [entry for entry in known if entry]

    def _trial(self, turn: Decision) -> tuple[Entry, str] | None:
        """The entry and the environment in which the turn is one."""
        record = turn.cluster.record
        if turn.work is Work.OPERATION:
            return self._operation(), campaigns.environment_of(turn.cluster)
        if record and record.wanted and turn.target and turn.target.channel:
            return self._ledger.history(record.channel).entry(turn.target.channel), record.environment
        return None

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
