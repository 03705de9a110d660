"""Which version of its channel a cluster is to run next. No I/O."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..sources.channels import Head
from ..sources.records import Record
from ..sources.registry import Cluster
from ..status.cluster_status import Version
from ..status.evidence import Entry, History, Progress, minor
from .rollout import Rollout


@dataclass(frozen=True)
class Course:
    target: Version | None  # none if it may not run at all
    held: str = ""  # why it does not get further
    note: str = ""


class Courses:
    def __init__(self, rollout: Rollout, heads: Mapping[str, Head], histories: Mapping[str, History]) -> None:
        self._rollout = rollout
        self._heads = heads
        self._histories = histories
        self._entries = {channel: history.newest_first() for channel, history in histories.items()}

    def of(self, cluster: Cluster, record: Record) -> Course:
        head = self._heads[record.channel]
        newest, own = Version(head.digest, cluster.digest, head.commit), self._own(cluster, record)
        if not record.channel or (own and own.channel == head.digest):
            return Course(newest)
        if (latest := self._entries[record.channel][0]).digest != head.digest:
            return Course(own, f"the channel has moved on to {latest.name}, which the next pass has")
        held = ""
        for goal in self._goals(cluster, record):
            step = self._step(cluster, record, goal)
            if why := self._why_not(cluster, record, goal, step):
                held = held or why
            elif step.digest == head.digest:
                return Course(newest)
            else:
                through = "" if step is goal else f", through Kubernetes {step.kubernetes}"
                return Course(Version(step.digest, cluster.digest, step.commit), held, f"catching up{through}")
        # Its own changes and its resync do not wait: they go ahead with the version that it has.
        return Course(own, held)

    def _own(self, cluster: Cluster, record: Record) -> Version | None:
        """A version that it has and may go on with. One that it brought from another environment must be admitted."""
        status, entries = cluster.status, self._histories[record.channel].entries if record.channel else {}
        had = [each for each in (status.next_version, status.current_version) if each]
        last_ran_here = (status.channel, status.environment) == (record.channel, record.environment)
        if had and last_ran_here and not status.decommissioning:
            return replace(had[0], cluster=cluster.digest)
        for version in had:
            if version.channel in entries and not self._rollout.why_closed(
                entries[version.channel], record.environment
            ):
                return replace(version, cluster=cluster.digest)
        return None

    def _goals(self, cluster: Cluster, record: Record) -> list[Entry]:
        """The newest version; else one that the environment took without this cluster, or that was released to it."""
        history, begun = self._histories[record.channel], cluster.status.next_version
        head = history.entries[self._heads[record.channel].digest]
        had = (history.entries.get(each or "") for each in (history.runs(cluster), begun.channel if begun else ""))
        since = max((each.seen_at for each in had if each), default=None)
        for entry in self._entries[record.channel]:
            proof = entry.proof(record.environment)
            if entry.seen_at < head.seen_at and (proof.complete_at or proof.released):
                return [head, entry] if since is None or entry.seen_at > since else [head]
        return [head]

    def _step(self, cluster: Cluster, record: Record, goal: Entry) -> Entry:
        """Kubernetes moves by one minor version at a time."""
        runs, wanted = self._minor(cluster, record), minor(goal.kubernetes)
        if runs is None or wanted is None or wanted <= runs + 1:
            return goal

        def doubt(entry: Entry) -> tuple[bool, bool, bool]:
            own = self._rollout.standing(entry, record.environment)
            return bool(self._rollout.why_closed(entry, record.environment)), bool(own.stopped), not own.entered

        steps = (each for each in self._entries[record.channel] if minor(each.kubernetes) == runs + 1)
        return min(steps, key=doubt, default=goal)

    def _minor(self, cluster: Cluster, record: Record) -> int | None:
        history = self._histories[record.channel]
        if (runs := history.runs(cluster)) is None:
            return None
        entry = history.entries.get(runs)
        if entry and entry.kubernetes:
            return minor(entry.kubernetes)
        return min(filter(None, map(minor, cluster.knowledge.kubernetes)), default=None)

    def _why_not(self, cluster: Cluster, record: Record, goal: Entry, step: Entry) -> str:
        status, environment = cluster.status, record.environment
        if why := self._rollout.why_closed(goal, environment):
            return f"version {goal.name} is held: {why}"
        kind = self._histories[record.channel].kind_of(cluster, step.digest)
        if why := self._rollout.why_not(step, environment, cluster.id, kind):
            way = "" if step is goal else f", its way to Kubernetes {step.kubernetes},"
            return f"version {step.name}{way} is held: {why}"
        # The clusters that follow it need the evidence for each minor version.
        current = status.current_version and self._histories[record.channel].entries.get(status.current_version.channel)
        trial = current and not status.next_version and current.trial(environment, cluster.id)
        if current and trial and trial.progress is Progress.RAN and not trial.failure:
            runs, wanted = minor(current.kubernetes), minor(step.kubernetes)
            if runs and wanted and runs < wanted:
                return f"it must first stay healthy on Kubernetes {current.kubernetes}"
        return ""
