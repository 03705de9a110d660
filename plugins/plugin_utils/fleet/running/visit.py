"""A visit to one cluster: a run of a playbook, or a look at its health."""

from __future__ import annotations

import functools
import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ....module_utils.errors import SlipwayError
from ..scheduling import machines, survivors
from ..scheduling.ownership import Interrupted, Owners, Taken
from ..sources import records
from ..sources.records import Record
from ..sources.registry import Cluster
from ..status import reports
from ..status.cluster_status import Identity, Version
from ..status.knowledge import Health
from . import health, memory, providers, silence
from .attempt import Attempt, Ending, Errand
from .health import Drift
from .means import Means
from .memory import Memory
from .outcome import Outcome, Result
from .sighting import Sighting, Stage
from .workspace import Workspace

FOLDER_CHANGED = "its folder changed while it waited; the next pass has it"
LOOK_SECONDS = 600.0
MOST_FAULTS = 5
_NOT_GETTING_THROUGH = (Result.UNREACHABLE, Result.WIPED, Result.TAKEN)


class Visit:
    """The caller has claimed the cluster, and keeps its status."""

    def __init__(self, means: Means, owners: Owners, cluster: Cluster, record: Record) -> None:
        self._means = means
        self._owners = owners
        self._cluster = cluster
        self._record = record
        self._home = means.store.folder(cluster.id)
        self._memory = Memory(means, cluster, record)
        self._attempt = functools.partial(Attempt, means, cluster, record)
        self._asked_at = 0.0
        self._identity: Identity | None = None

    def run(self, target: Version, begin: Callable[[Identity], None]) -> Outcome:
        """`begin` is to store the identity. It is called before the playbook, while no other pass can take a host."""
        return self._run("", target, begin)

    def operate(self, name: str, begin: Callable[[Identity], None]) -> Outcome:
        """With the version of the channel that the cluster has."""
        current = self._cluster.status.current_version
        return self._run(name, Version(current.channel if current else "", self._cluster.digest), begin)

    def look(self) -> Outcome:
        """Once the soak is over, so a cluster that passes vouches for its version. It changes no host."""
        status = self._cluster.status
        version = status.current_version or status.next_version
        if not (version and providers.can_look(self._record.provider, self._means.settings)):
            return self._outcome(Result.SUCCEEDED)
        drift = Drift.FAULT if self._memory.known.unsettled else Drift.DUE
        is_as_run = version.cluster == self._cluster.digest and not status.next_version
        outcome = self._look(version.channel, drift if is_as_run else Drift.EXPECTED)
        if outcome.result is Result.SUCCEEDED and not (self._memory.known.vouched or status.next_version):
            self._memory.note(channel=version.channel, vouched=True)
        return replace(outcome, knowledge=self._memory.known)

    def _run(self, purpose: str, target: Version, begin: Callable[[Identity], None]) -> Outcome:
        def admit(filled: Workspace) -> None:
            if filled.digest != target.cluster:
                raise Interrupted(FOLDER_CHANGED)
            with self._owners.taking(self._cluster, self._record, filled.identity, self._means.store.work(name)):
                begin(filled.identity)
                self._identity = filled.identity

        name, started, seconds = self._cluster.id, datetime.now(UTC), self._means.settings.fleet_deadline
        brief, folder = (
            self._memory.brief(target.channel, claims=True),
            reports.folder_for(self._home / "runs", started),
        )
        ending = self._attempt(Errand(purpose, brief, folder, seconds, admit, self._why_stop)).make()
        (result, reason), report, touched = self._judged(ending), ending.report, silence.has_touched(ending)
        if ending.account and ending.account.changed:
            self._memory.note_disturbance(started)
        elif report and result in _NOT_GETTING_THROUGH:
            # Or one dark night of retries would push out all real runs.
            report = str(reports.move(Path(report), self._home / "attempt"))
        if result is Result.SUCCEEDED and not self._record.wanted:
            self._memory.known = memory.forget(self._means.store, name)
        elif not purpose and ending.sighting and ending.sighting.stage == Stage.OWING:
            self._memory.note(since=self._memory.known.since or datetime.now(UTC))
        elif not purpose and result is Result.SUCCEEDED:
            self._note_success(ending.sighting)
        if self._should_look_after(ending, result):
            is_fresh = result is Result.SUCCEEDED and not purpose
            found = self._look(target.channel, Drift.FAULT if is_fresh else Drift.EXPECTED)
            # The hosts that did answer have the version, and no soak will judge it there.
            if result is Result.UNREACHABLE and found.result is Result.FAILED:
                result, reason = found.result, found.reason
        return replace(self._outcome(result, reason, report), identity=self._identity, touched=touched)

    def _judged(self, ending: Ending) -> tuple[Result, str]:
        """Notes what the ending says of the site, whatever the playbook was for."""
        seen, mind = ending.sighting, self._memory
        if ending.withheld:
            return Result.TAKEN if isinstance(ending.withheld, Taken) else Result.INTERRUPTED, ending.error
        mind.absorb(seen)
        if not seen and (not ending.error or (ending.account and ending.account.answered)):
            mind.note(contact_at=datetime.now(UTC))
        if seen and seen.stage in (Stage.TAKEN, Stage.WIPED):
            return (Result.TAKEN, seen.reason) if seen.stage == Stage.TAKEN else (Result.WIPED, mind.known.wiped)
        if ending.stopped_for:
            return Result.STOPPED, ending.stopped_for
        if reason := silence.why_unreachable(ending):
            return self._silenced(ending, reason)
        if ending.started and mind.known.health is Health.UNREACHABLE:
            mind.note_health(Health.UNKNOWN)
        if ending.error and ending.overdue:
            return Result.DEADLINE, f"Stopped by the cluster's deadline. {ending.error}"
        return Result.FAILED if ending.error else Result.SUCCEEDED, ending.error

    def _silenced(self, ending: Ending, reason: str) -> tuple[Result, str]:
        """A site that needs the operator must not pass for one that will come back by itself."""
        strange, mind = silence.why_strange(ending), self._memory
        mind.note_health(Health.UNKNOWN if strange else Health.UNREACHABLE, strange or reason)
        lost = strange or (mind.known.wiped if self._record.wanted else "")
        return (Result.WIPED, lost) if lost else (Result.UNREACHABLE, mind.known.cause)

    def _note_success(self, seen: Sighting | None) -> None:
        known = self._memory.known
        if seen:
            machines.keep_only(self._home, seen.machines, seen.silent)
        # A cluster that is built again starts its workloads again.
        since = known.since if known.since and not known.wiped else datetime.now(UTC)
        founded = known.founded or bool(seen and seen.builds)
        self._memory.note_health(Health.UNKNOWN, since=since, founded=founded, wiped="", word="", unsettled=False)

    def _should_look_after(self, ending: Ending, result: Result) -> bool:
        """The play has seen the hosts only as they were before it changed them."""
        has_ended = result in (Result.SUCCEEDED, Result.FAILED, Result.UNREACHABLE) and not self._means.stop.reason()
        if not (has_ended and self._record.wanted and ending.sighting and ending.sighting.touched):
            return False
        return providers.can_look(self._record.provider, self._means.settings) and not survivors.of(self._home)

    def _look(self, channel: str, drift: Drift) -> Outcome:
        def admit(filled: Workspace) -> None:
            held = self._identity or self._cluster.status.identity
            holder = replace(self._cluster, status=replace(self._cluster.status, identity=held))
            with self._owners.taking(holder, self._record, filled.identity, self._means.store.work(holder.id)):
                pass

        # Apart from the runs, or a day of looks would push those out.
        folder, seconds = self._home / "look", min(LOOK_SECONDS, self._means.settings.fleet_deadline)
        shutil.rmtree(folder, ignore_errors=True)
        brief = replace(self._memory.brief(channel, claims=drift is not Drift.EXPECTED), rebuilds_on="")
        ending = self._attempt(Errand(providers.HEALTH, brief, folder, seconds, admit)).make()
        result, reason = self._judged(ending)
        if result in (Result.SUCCEEDED, Result.FAILED, Result.DEADLINE):
            result, reason = self._weighed(ending, reason, drift)
        return self._outcome(result, reason, ending.report)

    def _weighed(self, ending: Ending, error: str, drift: Drift) -> tuple[Result, str]:
        seen, found, facts, mind = ending.sighting, health.Finding(), dict[str, Any](), self._memory
        is_status = ending.started and providers.named(self._record.provider, self._means.settings).looks_by_status
        if seen and seen.status:
            found = self._finding(seen, drift)
            # A fault that has gone is new if it comes back. One on a silent host may not have gone.
            facts["old_faults"] = {**(mind.known.old_faults if seen.silent else {}), **mind.masked(found.old)}
            facts["unsettled"] = bool(found.drift) if drift is Drift.FAULT else mind.known.unsettled
        elif error and (is_status or not ending.started):
            mind.note_health(Health.UNKNOWN, f"Its health could not be found out. {error}")
            return Result.UNDECIDED, mind.known.cause
        # `status` also fails for what was wrong before.
        error = "" if is_status else error
        try:
            facts |= memory.published(ending.stats)
        except ValueError as fault:
            error = error or f"The provider's health playbook: {fault}."
        if found.is_silence:
            mind.note(**facts)
            return self._silenced(ending, _listed(found.new))
        if found.new or error:
            mind.note_health(Health.UNHEALTHY, _listed(found.new) or error, **facts)
            return Result.FAILED, mind.known.cause
        lesser = [*found.old.values(), *found.drift]
        mind.note_health(Health.DEGRADED if lesser else Health.HEALTHY, _listed(lesser), **facts)
        return Result.SUCCEEDED, ""

    def _finding(self, seen: Sighting, drift: Drift) -> health.Finding:
        settings, known, now = self._means.settings, self._memory.known, datetime.fromisoformat(seen.at)
        if not providers.named(self._record.provider, settings).names_cluster:
            return health.of_edge_nodes(seen)
        ran_at = now if self._identity else self._cluster.status.succeeded_at
        counts = functools.partial(health.restart_counts, known, ran_at, settings.fleet_soak, now)
        return health.of_cluster(seen, known, drift, counts)

    def _outcome(self, result: Result, reason: str = "", report: str = "") -> Outcome:
        return Outcome(result, reason, report, knowledge=self._memory.known)

    def _why_stop(self) -> str:
        # This is asked after each piece of output.
        if time.monotonic() - self._asked_at < 0.2:
            return ""
        self._asked_at = time.monotonic()
        try:
            now = records.read(self._cluster.record_file)
        except SlipwayError:  # it may be in the middle of being saved
            return ""
        if now.update_block:
            return f"blocked: {now.update_block}"
        return "the request to decommission was withdrawn" if now.wanted and not self._record.wanted else ""


def _listed(faults: list[str]) -> str:
    more = len(faults) - MOST_FAULTS
    return "\n".join(" ".join(each.split()) for each in faults[:MOST_FAULTS]) + (f"\nand {more} more" * (more > 0))
