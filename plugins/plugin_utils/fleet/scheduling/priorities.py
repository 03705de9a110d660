"""What each cluster needs, and why. No I/O."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from ...settings.fleet import FleetSettings
from ..running import providers
from ..sources.channels import Head
from ..sources.records import Lifecycle, Record
from ..sources.registry import Cluster
from ..status.cluster_status import Found, Status, Version
from ..status.evidence import History, Progress
from .courses import Courses
from .decisions import NEVER, Decision, Priority, State, Work, spelled
from .rollout import Rollout
from .selection import Selection

OBSTACLES = {Found.UNREACHABLE: State.UNREACHABLE, Found.WIPED: State.BROKEN}


@dataclass(frozen=True)
class Situation:
    """All that one round of decisions rests on."""

    settings: FleetSettings
    heads: Mapping[str, Head]
    histories: Mapping[str, History]
    rollout: Rollout
    now: datetime
    forced: bool = False  # the operator wants the selected clusters run now
    ran: Collection[str] = ()  # in this pass
    looked: Collection[str] = ()


class Chooser:
    def __init__(self, situation: Situation) -> None:
        self._situation = situation
        self._settings, self._now, self._rollout = situation.settings, situation.now, situation.rollout
        self._heads, self._histories = situation.heads, situation.histories
        self._selection = Selection(self._settings)
        self._courses = Courses(self._rollout, self._heads, self._histories)

    def decide_all(self, clusters: Iterable[Cluster]) -> dict[str, Decision]:
        """Whoever asks first goes first in its environment, so those ask first whose failure would say the most."""

        def doubt(cluster: Cluster) -> tuple[bool, bool, datetime, str]:
            status, current = cluster.status, cluster.status.current_version
            edited = not current or current.cluster != cluster.digest
            return bool(status.problems), edited, status.started_at or NEVER, cluster.id

        return {each.id: self._decide(each) for each in sorted(clusters, key=doubt)}

    def _decide(self, cluster: Cluster) -> Decision:
        """The first rule that applies."""
        record, status = cluster.record, cluster.status
        if reason := self._selection.why_skipped(cluster):
            return Decision(cluster, State.SKIPPED, reason)
        if cluster.status_error or (cluster.error and not record):
            return Decision(cluster, State.BROKEN, cluster.error or cluster.status_error, of_status=not cluster.error)
        if not record:
            return Decision(cluster, State.MISSING, "its record is gone; the cluster is left alone")
        if not record.wanted and Lifecycle.DECOMMISSIONED in (record.lifecycle, status.lifecycle):
            untouched = "marked so in its record; nothing was removed" if status.current_version else ""
            return Decision(cluster, State.DECOMMISSIONED, untouched)
        if record.update_block:
            return Decision(cluster, State.BLOCKED, record.update_block)
        if error := cluster.error or self._misconfiguration(record, status):
            return Decision(cluster, State.BROKEN, error)
        if lack := self._lack_of_status(record, status):
            return Decision(cluster, State.BROKEN, lack, of_status=True)
        return self._work_for(cluster, record)

    def _misconfiguration(self, record: Record, status: Status) -> str:
        if record.provider not in (known := providers.known(self._settings)):
            nearest = difflib.get_close_matches(record.provider, known, 1, 0)[0]
            return f"Its provider {record.provider} does not exist. The nearest is {nearest}."
        if not record.wanted:
            if not status.has_run or status.provider in ("", record.provider):
                return ""
            return f"It was provisioned by {status.provider}, so {record.provider} may not decommission it."
        if status.current_version and status.provider not in ("", record.provider):
            return f"It was provisioned by {status.provider}, so {record.provider} may not update it."
        order = self._settings.fleet_environments
        # Else `prod` for `production` would get every version untested.
        if order and record.channel and record.environment not in order:
            return f"Its environment is {record.environment!r}, but slipway_fleet_environments has {', '.join(order)}."
        return self._channel_error(record.channel)

    def _lack_of_status(self, record: Record, status: Status) -> str:
        if record.wanted:
            return self._history_error(record.channel)
        until = record.decommission_unrecorded_until
        if not status.has_run and not (until and self._now.date() <= until):
            return (
                "No run of it is recorded, so the request to decommission may be an old one, and its hosts may "
                "carry another cluster. If it is gone, set `lifecycle: decommissioned`. To remove what is on its "
                f"hosts, set `decommission_unrecorded_until: {self._now.date() + timedelta(days=1)}` in its record."
            )
        return ""

    def _channel_error(self, channel: str) -> str:
        return self._heads[channel].error

    def _history_error(self, channel: str) -> str:
        return channel and self._histories[channel].error

    def _work_for(self, cluster: Cluster, record: Record) -> Decision:
        finding = cluster.status.finding
        obstacle = finding if finding and finding.found in OBSTACLES else None
        if obstacle and obstacle.found is Found.WIPED and not record.wanted:
            obstacle = None
        rebuilds = bool(
            obstacle and obstacle.found is Found.WIPED and cluster.knowledge.is_confirmed_by(record.rebuild)
        )
        if obstacle and obstacle.folder == cluster.digest and not (self._is_forced(cluster) or rebuilds):
            due = obstacle.at + timedelta(seconds=self._settings.fleet_backoff)
            if self._now < due:
                return Decision(cluster, OBSTACLES[obstacle.found], obstacle.cause, of_status=True)

        insist = self._is_forced(cluster) or rebuilds or bool(obstacle and not self._can_look(record))
        run = self._provision(cluster, record, insist) if record.wanted else self._decommission(cluster, record)
        run = self._in_window(run, record)
        if run.state is State.QUEUED:
            self._reserve(run, record)
            # Sites that do not answer must not take the places of those that do.
            return replace(run, priority=Priority.RETRY) if obstacle else run
        settled = record.wanted and cluster.status.current_version and not cluster.status.next_version
        if obstacle and not (settled and self._can_look(record) and self._now >= self._soaked_at(cluster.status)):
            return Decision(cluster, OBSTACLES[obstacle.found], obstacle.cause, of_status=True)
        if obstacle:
            return self._look(cluster, "look whether it is back", Priority.RETRY)
        return self._health(run, record) if settled else run

    def _is_forced(self, cluster: Cluster) -> bool:
        return self._situation.forced and cluster.id not in self._situation.ran

    def _can_look(self, record: Record) -> bool:
        return providers.can_look(record.provider, self._settings)

    def _in_window(self, run: Decision, record: Record) -> Decision:
        if run.state is not State.QUEUED or not record.window or record.window.is_open(self._now):
            return run
        opens = spelled(record.window.next_open(self._now))
        return replace(run, state=State.WAITING, reason=f"its window opens at {opens}; then: {run.reason}")

    def _reserve(self, run: Decision, record: Record) -> None:
        if record.wanted and run.target and run.target.channel:
            entry = self._histories[record.channel].entries.get(run.target.channel)
            if entry:
                kind = self._histories[record.channel].kind_of(run.cluster, entry.digest)
                self._rollout.reserve(entry, record.environment, run.cluster.id, kind)

    def _provision(self, cluster: Cluster, record: Record, insist: bool) -> Decision:
        course = self._courses.of(cluster, record)
        run = course.target and self._towards(cluster, record, course.target, insist)
        if not run or (course.held and run.state is State.UP_TO_DATE):
            return Decision(cluster, State.HELD, course.held)
        reason = "; ".join(filter(None, (run.reason, course.note, course.held)))
        return replace(run, reason=reason, meanwhile=bool(course.held))

    def _towards(self, cluster: Cluster, record: Record, target: Version, insist: bool) -> Decision:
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
        if insist:
            return Decision(cluster, State.QUEUED, "resync", target, Priority.RESYNC)
        due = (status.succeeded_at or NEVER) + timedelta(seconds=self._settings.fleet_resync)
        if self._now >= due and cluster.id not in self._situation.ran:
            return Decision(cluster, State.QUEUED, "resync", target, Priority.RESYNC)
        return Decision(cluster, State.UP_TO_DATE)

    def _decommission(self, cluster: Cluster, record: Record) -> Decision:
        """With the channel as it last worked here, so that a broken channel cannot keep a cluster alive."""
        head, status = self._heads[record.channel], cluster.status
        entry = self._histories[record.channel].entries.get(head.digest) if record.channel else None
        usable = entry and not self._rollout.why_closed(entry, record.environment)
        newest = Version(head.digest, "", head.commit) if usable else None
        chosen = (status.current_version or newest or status.next_version) if record.channel else None
        target = replace(chosen or Version("", ""), cluster=cluster.digest)
        if status.is_pursuing(record, target):
            return self._again(cluster, target)
        return Decision(cluster, State.QUEUED, "decommission", target, Priority.DECOMMISSION)

    def _again(self, cluster: Cluster, target: Version) -> Decision:
        status = cluster.status
        work = "decommission" if status.decommissioning else "run"
        if status.retry_at and self._now < status.retry_at and not self._is_forced(cluster):
            cause = f": {status.problems[-1].title}" if status.problems else ""
            reason = f"attempt {status.attempts + 1} is due at {spelled(status.retry_at)}; the {work} failed{cause}"
            return Decision(cluster, State.BACKING_OFF, reason)
        # Only once at the front: a cluster that takes every pass down with it would starve the others.
        if status.attempts == 1 and not status.failures:
            return Decision(cluster, State.QUEUED, f"resume an unfinished {work}", target, Priority.RESUME)
        return Decision(
            cluster, State.QUEUED, f"retry the {work}: attempt {status.attempts + 1}", target, Priority.RETRY
        )

    def _health(self, idle: Decision, record: Record) -> Decision:
        """For a cluster that gets no run now. A look changes nothing, so it needs no window."""
        cluster, settings = idle.cluster, self._settings
        status, finding, soaked_at = cluster.status, cluster.status.finding, self._soaked_at(cluster.status)
        if finding and finding.found is Found.UNHEALTHY:
            # As long as a soak, or a crash loop could pass between two crashes.
            again = finding.at + timedelta(seconds=max(settings.fleet_backoff, settings.fleet_soak))
            if self._now >= (soaked_at if finding.at < (status.changed_at or NEVER) else again):
                return self._look(cluster, "look whether it is healthy again", Priority.RETRY)
            return Decision(cluster, State.UNHEALTHY, finding.cause)
        if self._is_on_trial(cluster):
            if self._now >= soaked_at:
                return self._look(cluster, "look at its health, after the soak", Priority.JUDGE)
            soaking = Decision(cluster, State.SOAKING, f"it soaks until {spelled(soaked_at)}")
            return soaking if idle.state is State.UP_TO_DATE else idle
        known_at = max(finding.at if finding else NEVER, status.succeeded_at or NEVER)
        due = max(soaked_at, known_at + timedelta(seconds=settings.fleet_watch))
        if settings.fleet_watch and self._now >= due and cluster.id not in self._situation.looked:
            return self._look(cluster, "look at its health", Priority.WATCH) if self._can_look(record) else idle
        return idle

    def _soaked_at(self, status: Status) -> datetime:
        return (status.changed_at or status.succeeded_at or NEVER) + timedelta(seconds=self._settings.fleet_soak)

    def _is_on_trial(self, cluster: Cluster) -> bool:
        status, history = cluster.status, self._histories.get(cluster.status.channel)
        entry = history and status.current_version and history.entries.get(status.current_version.channel)
        trial = entry.trial(status.environment, cluster.id) if entry else None
        return bool(trial and (trial.failure or trial.progress is not Progress.PASSED))

    @staticmethod
    def _look(cluster: Cluster, reason: str, priority: Priority) -> Decision:
        return Decision(cluster, State.QUEUED, reason, None, priority, Work.LOOK)
