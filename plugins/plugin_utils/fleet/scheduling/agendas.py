"""What a pass takes through the gates: the channels' versions, or one operation."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime

from ....module_utils.errors import SlipwayError
from ...settings.fleet import FleetSettings
from ..sources.channels import Head
from ..sources.registry import Cluster
from ..status.evidence import OPERATIONS, Entry, Kind, Progress
from ..status.ledger import Ledger
from . import campaigns, membership
from .decisions import Decision, Work, spelled
from .membership import Membership
from .priorities import Chooser, Situation


class Versions:
    def __init__(self, settings: FleetSettings, ledger: Ledger, heads: Mapping[str, Head]) -> None:
        self._settings, self._ledger = settings, ledger
        self._heads = {name: head for name, head in heads.items() if name}

    def entries(self) -> list[Entry]:
        return [entry for name in self._heads for entry in self._ledger.history(name).entries.values()]

    def newest(self) -> list[Entry]:
        return [entry for entry in self.entries() if entry.digest == self._heads[entry.channel].digest]

    def members(self, clusters: Iterable[Cluster]) -> Membership:
        return membership.of_fleet(clusters, self._settings, self._ledger.histories.values())

    def chooser(self, situation: Situation) -> Chooser:
        return Chooser(situation)

    def start(self, turn: Decision, now: datetime) -> None:
        record = turn.cluster.record
        if record and record.wanted and turn.target and turn.target.channel:
            history, digest = self._ledger.history(record.channel), turn.target.channel
            history.entry(digest).start(record.environment, record.id, history.kind_of(turn.cluster, digest), now)

    def finish(self, turn: Decision, ended: Decision, touched: bool, now: datetime) -> None:
        """All else is in the cluster's status. If that names the version, an earlier run has begun it."""
        record, digest = turn.cluster.record, turn.target.channel if turn.target else ""
        if record and record.wanted and digest and not touched and not ended.cluster.status.names(digest):
            self._ledger.history(record.channel).entry(digest).withdraw(record.environment, record.id)


class Operation:
    def __init__(self, settings: FleetSettings, ledger: Ledger, fingerprint: str) -> None:
        self._settings, self._ledger = settings, ledger
        self._name = campaigns.name(settings, fingerprint)

    @property
    def _entry(self) -> Entry:
        history = self._ledger.history(OPERATIONS)
        if history.error:
            raise SlipwayError(history.error)
        return history.entry(self._name)

    def entries(self) -> list[Entry]:
        return [self._entry]

    newest = entries

    def members(self, clusters: Iterable[Cluster]) -> Membership:
        return campaigns.membership(clusters, self._settings)

    def chooser(self, situation: Situation) -> Chooser:
        return campaigns.Campaign(situation, self._entry)

    def start(self, turn: Decision, now: datetime) -> None:
        if turn.work is Work.OPERATION:
            self._entry.start(campaigns.environment_of(turn.cluster), turn.cluster.id, Kind.UPDATE, now)

    def finish(self, turn: Decision, ended: Decision, touched: bool, now: datetime) -> None:
        campaigns.note(self._entry, turn, ended, self._settings.fleet_operation, now)
        if turn.work is Work.OPERATION and not touched:
            self._entry.withdraw(campaigns.environment_of(turn.cluster), turn.cluster.id)

    def reopen(self, clusters: Collection[Cluster], now: datetime) -> str:
        """What the operator must know if this command does not start it anew."""
        entry, name = self._entry, self._settings.fleet_operation
        campaigns.reopen(entry, self.members(clusters), name, now)
        trials = (each for proof in entry.proofs.values() for each in proof.trials.values())
        done = sum(each.progress is not Progress.STARTED for each in trials)
        if not done:
            return ""
        return (
            f"This goes on with the {name} that began at {spelled(entry.seen_at)}, and does not repeat it on the "
            f"{done} of the clusters that have had it. To start anew, delete {self._ledger.file(entry)}."
        )

    def left(self, decisions: Iterable[Decision]) -> list[str]:
        return campaigns.left(self._entry, decisions, self._settings)

    def close(self) -> None:
        self._entry.finished = self._entry.unsaved = True
