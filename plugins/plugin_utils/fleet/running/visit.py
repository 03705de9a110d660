"""A visit to one cluster: a run of a playbook, or a look at its health."""

from __future__ import annotations

import time
from collections.abc import Callable
from datetime import UTC, datetime

from ....module_utils.errors import SlipwayError
from ..scheduling.ownership import Interrupted, Owners, Taken
from ..sources import records
from ..sources.records import Record
from ..sources.registry import Cluster
from ..status import reports
from ..status.cluster_status import Identity, Version
from ..status.problems import without_secrets
from . import workspace, written
from .means import Means
from .outcome import Outcome, Result
from .playbook_run import PlaybookRun

FOLDER_CHANGED = "its folder changed while it waited; the next pass has it"


class Visit:
    """The caller has claimed the cluster, and keeps its status."""

    def __init__(self, means: Means, owners: Owners, cluster: Cluster, record: Record) -> None:
        self._means = means
        self._owners = owners
        self._cluster = cluster
        self._record = record
        self._home = means.store.folder(cluster.id)
        # Always the same path: the next pass removes what a killed one left, and messages that name it merge.
        self._work = means.store.work(cluster.id)
        self._output = means.store.output(cluster.id)
        self._deadline_at = self._deadline_from_now()
        self._looked_at = 0.0
        self._started = datetime.now(UTC)
        self._identity: Identity | None = None
        self._run = PlaybookRun(self._work, means.store.run_lock(cluster.id), self._deadline_at, self._why_stop)

    def run(self, target: Version, begin: Callable[[Identity], None]) -> Outcome:
        """`begin` is to store the identity. It is called before the playbook, while no other pass can take a host."""
        try:
            error = self._attempt(target, begin)
        except Interrupted as why:
            return Outcome(Result.INTERRUPTED, str(why))
        except Taken as why:
            return Outcome(Result.TAKEN, str(why))
        secrets = self._means.credentials.answers.values()
        error = without_secrets(workspace.with_real_paths(error, self._work), secrets)
        report = str(reports.keep(self._home / "runs", self._started, self._output, self._run.output or error, secrets))
        if not error:
            result = Result.SUCCEEDED
        elif self._run.stopped_for and not self._run.terminated:
            result, error = Result.STOPPED, self._run.stopped_for
        elif time.time() >= self._deadline_at:
            result, error = Result.DEADLINE, f"Stopped by the cluster's deadline. {error}"
        else:
            result = Result.FAILED
        return Outcome(result, error, report, self._identity, touched=self._identity is not None)

    def _attempt(self, target: Version, begin: Callable[[Identity], None]) -> str:
        """What went wrong, if anything."""
        try:
            reports.clear(self._output)
            written.hand_back(self._work, was_killed=True)
            with workspace.private(self._work):
                pinned_at, rescue = time.time_ns(), self._home / "written" / f"{self._started:%Y%m%dT%H%M%SZ}"
                arguments = self._begin(target, begin)
                with written.handed_back(self._work, pinned_at, rescue):
                    exit_status = self._run.run(arguments, self._means.credentials.answers, self._output)
        except (Interrupted, Taken):
            raise
        except SlipwayError as error:
            return str(error)
        except Exception as error:  # Whatever it is, it is this cluster's problem, and the others go on.
            return f"On the controller: {type(error).__name__}: {error}"
        if self._run.terminated:
            return "The playbook did not end by itself, and was terminated."
        if exit_status is None:
            return "The playbook was killed."
        if exit_status:
            return reports.cause(self._output, self._run.output) or f"The playbook ended with status {exit_status}."
        return "" if self._run.had_hosts else "The playbook ran no task: none of its plays matches a host."

    def _begin(self, target: Version, begin: Callable[[Identity], None]) -> list[str]:
        """Returns the playbook's arguments."""
        filled = workspace.fill(self._work, self._means, self._cluster, self._record, target.channel)
        if filled.digest != target.cluster:
            raise Interrupted(FOLDER_CHANGED)
        with self._owners.taking(self._cluster, self._record, filled.identity, self._work):
            begin(filled.identity)
            self._identity = filled.identity
        # Finding out who holds its hosts may have meant reading other clusters' inventories.
        self._deadline_at = self._run.deadline_at = self._deadline_from_now()
        return filled.arguments

    def _deadline_from_now(self) -> float:
        return min(time.time() + self._means.settings.fleet_deadline, self._means.stop.deadline_at)

    def _why_stop(self) -> str:
        # At its deadline a run ends by itself, and has then failed.
        if time.time() < self._deadline_at and (reason := self._means.stop.reason()):
            return reason
        # This is asked after each piece of output.
        if time.monotonic() - self._looked_at < 0.2:
            return ""
        self._looked_at = time.monotonic()
        try:
            now = records.read(self._cluster.record_file)
        except SlipwayError:  # it may be in the middle of being saved
            return ""
        if now.update_block:
            return f"blocked: {now.update_block}"
        return "the request to decommission was withdrawn" if now.wanted and not self._record.wanted else ""
