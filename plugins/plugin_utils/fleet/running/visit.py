"""A visit to one cluster: a run of a playbook, or a look at its health."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from ....module_utils.errors import SlipwayError
from ..scheduling import machines, survivors
from ..scheduling.ownership import Interrupted, Owners, Taken
from ..sources import records
from ..sources.records import Record
from ..sources.registry import Cluster
from ..status import reports
from ..status.cluster_status import Identity, Version
from ..status.knowledge import Health
from ..status.problems import without_secrets
from . import health, memory, providers, silence
from .attempt import Attempt, Ending
from .means import Means
from .memory import Memory
from .outcome import Outcome, Result
from .sighting import Sighting, Stage
from .workspace import Workspace

FOLDER_CHANGED = "its folder changed while it waited; the next pass has it"
LOOK_SECONDS = 600.0
MOST_FAULTS = 5


class Visit:
    """The caller has claimed the cluster, and keeps its status."""

    def __init__(self, means: Means, owners: Owners, cluster: Cluster, record: Record) -> None:
        self._means = means
        self._owners = owners
        self._cluster = cluster
        self._record = record
        self._home = means.store.folder(cluster.id)
        self._memory = Memory(means, cluster, record)
        self._asked_at = 0.0
        self._identity: Identity | None = None

    def run(self, target: Version, begin: Callable[[Identity], None]) -> Outcome:
        """`begin` is to store the identity. It is called before the playbook, while no other pass can take a host."""
        return self._run("", target, begin)

    def operate(self, name: str, begin: Callable[[Identity], None]) -> Outcome:
        """With the version of the channel that the cluster has."""
        current = self._cluster.status.current_version
        return self._run(name, Version(current.channel if current else "", self._cluster.digest), begin)

    def look(self, soaked: bool) -> Outcome:
        """It changes no host. A cluster that is healthy once it has `soaked` vouches for its version."""
        status = self._cluster.status
        version = status.current_version or status.next_version
        if not (version and providers.can_look(self._record.provider, self._means.settings)):
            return self._outcome(Result.SUCCEEDED)
        is_as_run = version.cluster == self._cluster.digest and not status.next_version
        outcome = self._look(version.channel, is_as_run, status.succeeded_at)
        known = self._memory.known
        if soaked and outcome.result is Result.SUCCEEDED and not (known.vouched or status.next_version):
            self._memory.note(channel=version.channel, vouched=True)
        return replace(outcome, knowledge=self._memory.known)

    def _run(self, purpose: str, target: Version, begin: Callable[[Identity], None]) -> Outcome:
        def admit(filled: Workspace) -> None:
            if filled.digest != target.cluster:
                raise Interrupted(FOLDER_CHANGED)
            with self._owners.taking(self._cluster, self._record, filled.identity, self._means.store.work(name)):
                begin(filled.identity)
                self._identity = filled.identity

        name, brief = self._cluster.id, self._memory.brief(target.channel, claims=True)
        folder, seconds = (
            reports.folder_for(self._home / "runs", datetime.now(UTC)),
            self._means.settings.fleet_deadline,
        )
        attempt = Attempt(
            self._means, self._cluster, self._record, brief, purpose, folder, seconds, admit, self._why_stop
        )
        try:
            ending = attempt.make()
        except (Interrupted, Taken) as why:
            return self._outcome(Result.TAKEN if isinstance(why, Taken) else Result.INTERRUPTED, str(why))
        result, reason = self._judged(ending)
        if result is Result.SUCCEEDED and not self._record.wanted:
            self._memory.known = memory.forget(self._means.store, name)
        elif result is Result.SUCCEEDED:
            self._note_success(ending, is_operation=bool(purpose))
        if self._should_look_after(ending, result):
            self._look(target.channel, result is Result.SUCCEEDED, datetime.now(UTC))
        outcome = self._outcome(result, reason, ending.report)
        return replace(outcome, identity=self._identity, touched=silence.has_touched(ending))

    def _judged(self, ending: Ending) -> tuple[Result, str]:
        """Notes what the ending says of the site, whatever the playbook was for."""
        seen, known = ending.sighting, self._memory
        known.absorb(seen)
        if not seen and (not ending.error or (ending.account and ending.account.answered)):
            known.note(contact_at=datetime.now(UTC))
        if seen and seen.stage in (Stage.TAKEN, Stage.WIPED):
            return (Result.TAKEN, seen.reason) if seen.stage == Stage.TAKEN else (Result.WIPED, known.known.wiped)
        if ending.stopped_for:
            return Result.STOPPED, ending.stopped_for
        if reason := silence.why_unreachable(ending):
            known.note_health(Health.UNREACHABLE, reason)
            return Result.UNREACHABLE, known.known.cause
        if ending.started and known.known.health is Health.UNREACHABLE:
            known.note_health(Health.UNKNOWN)
        if ending.error and ending.overdue:
            return Result.DEADLINE, f"Stopped by the cluster's deadline. {ending.error}"
        return Result.FAILED if ending.error else Result.SUCCEEDED, ending.error

    def _note_success(self, ending: Ending, is_operation: bool) -> None:
        seen, known = ending.sighting, self._memory.known
        if is_operation:
            return
        if seen:
            machines.keep_only(self._home, seen.machines, seen.silent)
        # A cluster that is built again starts its workloads again.
        since = known.since if known.since and not known.wiped else datetime.now(UTC)
        founded = known.founded or bool(seen and seen.builds)
        self._memory.note_health(Health.UNKNOWN, since=since, founded=founded, wiped="", word="")

    def _should_look_after(self, ending: Ending, result: Result) -> bool:
        """The play has seen the hosts only as they were before it changed them."""
        has_ended = result in (Result.SUCCEEDED, Result.FAILED, Result.UNREACHABLE) and not self._means.stop.reason()
        if not (has_ended and self._record.wanted and ending.sighting and ending.sighting.touched):
            return False
        return providers.can_look(self._record.provider, self._means.settings) and not survivors.of(self._home)

    def _look(self, channel: str, is_as_run: bool, ran_at: datetime | None) -> Outcome:
        def admit(filled: Workspace) -> None:
            held = self._identity or self._cluster.status.identity
            holder = replace(self._cluster, status=replace(self._cluster.status, identity=held))
            with self._owners.taking(holder, self._record, filled.identity, self._means.store.work(holder.id)):
                pass

        # Apart from the runs, or a day of looks would push those out.
        folder, seconds = self._home / "look", min(LOOK_SECONDS, self._means.settings.fleet_deadline)
        shutil.rmtree(folder, ignore_errors=True)
        brief = replace(self._memory.brief(channel, claims=is_as_run), may_rebuild=False)
        attempt = Attempt(
            self._means, self._cluster, self._record, brief, providers.HEALTH, folder, seconds, admit, str
        )
        try:
            ending = attempt.make()
        except (Interrupted, Taken) as why:
            return self._outcome(Result.TAKEN if isinstance(why, Taken) else Result.INTERRUPTED, str(why))
        result, reason = self._judged(ending)
        if result in (Result.SUCCEEDED, Result.FAILED, Result.DEADLINE):
            result, reason = self._weighed(ending, reason, is_as_run, ran_at)
        return self._outcome(result, reason, ending.report)

    def _weighed(self, ending: Ending, error: str, is_as_run: bool, ran_at: datetime | None) -> tuple[Result, str]:
        seen, found, facts = ending.sighting, health.Finding(), {}
        is_status = ending.started and providers.named(self._record.provider, self._means.settings).looks_by_status
        if seen and seen.status:
            found = self._finding(seen, is_as_run, ran_at)
            # A fault that has gone is new if it comes back. One on a silent host may not have gone.
            unseen = self._memory.known.old_faults if seen.silent else {}
            facts["old_faults"] = {**unseen, **{name: self._masked(text) for name, text in found.old.items()}}
            # `status` also fails for what was wrong before.
            error = "" if is_status else error
        try:
            facts |= memory.published(ending.stats)
        except ValueError as fault:
            error = error or f"The provider's health playbook: {fault}."
        if found.is_silence:
            result, state, cause = Result.UNREACHABLE, Health.UNREACHABLE, _listed(found.new)
        elif found.new or error:
            is_unknown = not found.new and (is_status or not ending.started)
            result, state = Result.FAILED, Health.UNKNOWN if is_unknown else Health.UNHEALTHY
            cause = _listed(found.new) or (f"Its health could not be found out. {error}" if is_unknown else error)
        else:
            result, state = Result.SUCCEEDED, Health.DEGRADED if found.old else Health.HEALTHY
            cause = _listed(list(found.old.values()))
        self._memory.note_health(state, cause, **facts)
        return result, "" if result is Result.SUCCEEDED else self._memory.known.cause

    def _finding(self, seen: Sighting, is_as_run: bool, ran_at: datetime | None) -> health.Finding:
        settings, known = self._means.settings, self._memory.known
        if not providers.named(self._record.provider, settings).names_cluster:
            return health.of_edge_nodes(seen)
        seconds = health.restarts_seconds(known, ran_at, settings.fleet_soak, datetime.fromisoformat(seen.at))
        return health.of_cluster(seen, known, is_as_run, seconds)

    def _masked(self, text: str) -> str:
        return without_secrets(text, self._means.credentials.secrets)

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
