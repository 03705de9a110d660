"""`slipway_fleet_operation`: one playbook across a selection, through the gates that a version passes. No I/O."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from ...settings.fleet import FleetSettings
from ..running import operations
from ..sources.records import Record
from ..sources.registry import Cluster
from ..status.cluster_status import Found
from ..status.evidence import OPERATIONS, Entry, Kind, Progress, Trial
from .decisions import Decision, Priority, State, Work, spelled
from .membership import Membership
from .priorities import OBSTACLES, Chooser, Situation
from .selection import Selection

# It changes no cluster: it needs no soak, suits a cluster in any condition, and is always worth repeating.
HARMLESS = "backup"
# Longer than a weekly window makes a cluster wait.
LAPSE = timedelta(days=10)
_LEFT_OUT = (State.SKIPPED, State.DECOMMISSIONED, State.BLOCKED)


def name(settings: FleetSettings, fingerprint: str) -> str:
    """The same command goes on where it stopped. Any other begins at the first stage."""
    filters = [settings.fleet_accounts, settings.fleet_exclude_accounts, settings.fleet_enabled_providers]
    asked = json.dumps([sorted(set(settings.fleet_only)), filters, fingerprint])
    return f"{settings.fleet_operation}-{hashlib.sha256(asked.encode()).hexdigest()[:12]}"


def reopen(entry: Entry, members: Membership, operation: str, now: datetime) -> None:
    """For a new command. One long after the last is a new request, and must not be met by the old one's remains."""
    trials = [each for proof in entry.proofs.values() for each in proof.trials.values()]
    if entry.finished or operation == HARMLESS or all(now - each.at > LAPSE for each in trials):
        entry.proofs, entry.seen_at = {}, now
    for environment, proof in entry.proofs.items():
        present = members.of(OPERATIONS, environment)
        # No new version ever comes to make up for the failure of a cluster that has left.
        proof.trials = {key: each for key, each in proof.trials.items() if key in present or not each.failure}
    entry.finished, entry.unsaved = False, True


def membership(clusters: Iterable[Cluster], settings: FleetSettings) -> Membership:
    found, selection = Membership(), Selection(settings)
    for cluster in clusters:
        if not selection.why_skipped(cluster) and not _why_left_out(cluster, settings):
            found.members[OPERATIONS, environment_of(cluster)][cluster.id] = cluster
    return found


def environment_of(cluster: Cluster) -> str:
    """As of its last run, so that a typo or an edit in its record does not take it out of its stage."""
    return (cluster.status if cluster.status.current_version else cluster.record or cluster.status).environment


def note(entry: Entry, turn: Decision, ended: Decision, operation: str, now: datetime) -> None:
    environment, cluster = environment_of(turn.cluster), turn.cluster.id
    if ended.state in (State.FAILED, State.UNHEALTHY):
        entry.note(environment, cluster, Trial(Kind.UPDATE, Progress.STARTED, now, ended.reason or "It failed."))
    elif ended.state is State.SUCCEEDED:
        proved = turn.work is Work.LOOK or operation == HARMLESS
        progress, looked_at = (Progress.PASSED, now) if proved else (Progress.RAN, None)
        entry.note(environment, cluster, Trial(Kind.UPDATE, progress, now, looked_at=looked_at))


def left(entry: Entry, decisions: Iterable[Decision], settings: FleetSettings) -> list[str]:
    """The clusters that it has yet to pass on."""

    def has_passed(cluster: Cluster) -> bool:
        trial = entry.trial(environment_of(cluster), cluster.id)
        return bool(trial and trial.progress is Progress.PASSED)

    meant = (each.cluster for each in decisions if each.state not in _LEFT_OUT)
    return [each.id for each in meant if not has_passed(each) and not _why_left_out(each, settings)]


def _why_left_out(cluster: Cluster, settings: FleetSettings) -> str:
    if cluster.record and not cluster.record.wanted:
        return "it is to be decommissioned"
    if not cluster.status.current_version and not cluster.status_error:
        return "it has not been built"
    return operations.why_not(settings.fleet_operation, cluster.record, settings) if cluster.record else ""


class Campaign(Chooser):
    def __init__(self, situation: Situation, entry: Entry) -> None:
        super().__init__(situation)
        self._entry = entry
        self._operation = situation.settings.fleet_operation

    def _channel_error(self, channel: str) -> str:
        return ""  # each cluster runs with the version that it has

    _history_error = _channel_error

    def _work_for(self, cluster: Cluster, record: Record) -> Decision:
        if why := _why_left_out(cluster, self._settings):
            return Decision(cluster, State.SKIPPED, why)
        status, environment = cluster.status, environment_of(cluster)
        trial = self._entry.trial(environment, cluster.id)
        if trial and trial.progress is Progress.PASSED:
            return Decision(cluster, State.UP_TO_DATE, f"{self._operation} was done by {spelled(trial.at)}")
        # Each of the others also converges the cluster, which would apply what no pass has recorded.
        behind = status.next_version or (status.current_version and status.current_version.cluster != cluster.digest)
        if behind and self._operation != HARMLESS:
            return Decision(cluster, State.HELD, f"a usual pass must first finish its update, before {self._operation}")
        if trial and trial.progress is Progress.RAN:
            return self._after(cluster, trial)
        if why := self._rollout.why_not(self._entry, environment, cluster.id, Kind.UPDATE):
            return Decision(cluster, State.HELD, f"{self._operation} is held: {why}")
        run = self._in_window(Decision(cluster, State.QUEUED, self._operation, work=Work.OPERATION), record)
        if run.state is not State.QUEUED:
            return run
        tried_at = status.finding.at if status.finding and status.is_found(Found.UNREACHABLE, Found.WIPED) else None
        if trial and trial.failure:
            tried_at = trial.at
        if tried_at and not self._is_due(tried_at):
            return self._resting(cluster, trial)
        self._rollout.reserve(self._entry, environment, cluster.id, Kind.UPDATE)
        return replace(run, priority=Priority.RETRY) if tried_at else run

    def _after(self, cluster: Cluster, trial: Trial) -> Decision:
        soaked_at = max(self._soaked_at(cluster.status), trial.at + timedelta(seconds=self._settings.fleet_soak))
        if self._now < soaked_at:
            return Decision(cluster, State.SOAKING, f"it soaks until {spelled(soaked_at)}, after {self._operation}")
        finding = cluster.status.finding
        if finding and finding.found is not Found.HEALTHY and finding.at > trial.at and not self._is_due(finding.at):
            return self._resting(cluster, trial)
        return self._look(cluster, f"look at its health, after {self._operation}", Priority.JUDGE)

    def _is_due(self, tried_at: datetime) -> bool:
        """A new command tries at once, and the passes that repeat it wait."""
        return self._situation.forced or self._now >= tried_at + timedelta(seconds=self._settings.fleet_backoff)

    def _resting(self, cluster: Cluster, trial: Trial | None) -> Decision:
        finding, states = cluster.status.finding, {**OBSTACLES, Found.UNHEALTHY: State.UNHEALTHY}
        if finding and finding.found in states and (not trial or finding.at >= trial.at):
            return Decision(cluster, states[finding.found], finding.cause)
        return Decision(cluster, State.BACKING_OFF, f"{self._operation} failed: {trial.failure if trial else ''}")
