"""One playbook for one cluster, from its private copies to the account of how it ended."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ....module_utils.errors import SlipwayError
from ..scheduling.ownership import Interrupted, Taken
from ..sources.records import Record
from ..sources.registry import Cluster
from ..status import reports
from ..status.logs import Log
from ..status.problems import without_secrets
from ..status.store import replace_json
from . import sighting, workspace, written
from .means import Means
from .playbook_run import PlaybookRun
from .sighting import Brief, Sighting
from .workspace import Workspace


@dataclass(frozen=True)
class Ending:
    error: str  # empty if it has succeeded
    report: str = ""
    started: bool = True  # the playbook has
    stopped_for: str = ""
    overdue: bool = False
    account: reports.Account | None = None
    sighting: Sighting | None = None
    stats: dict[str, Any] | None = None  # what the playbook has published with `set_stats`


@dataclass
class Attempt:
    means: Means
    cluster: Cluster
    record: Record
    brief: Brief
    purpose: str  # as `workspace.fill` takes it
    folder: Path  # for its log and its report
    seconds: float
    # Called before the playbook. It may raise `Interrupted` or `Taken`, and then nothing is kept.
    begin: Callable[[Workspace], None]
    why_stop: Callable[[], str]

    def make(self) -> Ending:
        store, secrets = self.means.store, self.means.credentials.secrets
        # Always the same path: the next pass removes what a killed one left, and messages that name it merge.
        work, output = store.work(self.cluster.id), store.output(self.cluster.id)
        log = Log(self.folder / reports.LOG, secrets)
        self._started = False
        self._run = run = PlaybookRun(work, store.run_lock(self.cluster.id), self._deadline(), self._why_stop, log.add)
        error = without_secrets(workspace.with_real_paths(self._error(work, output), work), secrets)
        log.close(run.output or error)
        return Ending(
            error,
            str(reports.keep(self.folder, output)),
            self._started,
            "" if run.terminated or not error else run.stopped_for,
            time.time() >= run.deadline_at,
            reports.account(output),
            sighting.read(store.folder(self.cluster.id)),
            run.stats,
        )

    def _error(self, work: Path, output: Path) -> str:
        run, credentials = self._run, self.means.credentials
        rescue = self.means.store.folder(self.cluster.id) / "written" / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
        try:
            reports.clear(output)
            written.hand_back(work, was_killed=True)
            with workspace.private(work):
                pinned_at = time.time_ns()
                filled = workspace.fill(work, self.means, self.cluster, self.record, self.brief.channel, self.purpose)
                self.begin(filled)
                replace_json(work / "brief.json", asdict(self.brief))
                run.environment = {sighting.VARIABLE: str(work / "brief.json"), **credentials.environment(self.purpose)}
                # Finding out who holds its hosts may have meant reading other clusters' inventories.
                run.deadline_at, self._started = self._deadline(), True
                with written.handed_back(work, pinned_at, rescue):
                    exit_status = run.run(filled.arguments, credentials.answers, output)
        except (Interrupted, Taken):
            raise
        except SlipwayError as error:
            return str(error)
        except Exception as error:  # Whatever it is, it is this cluster's problem, and the others go on.
            return f"On the controller: {type(error).__name__}: {error}"
        if run.terminated:
            return "The playbook did not end by itself, and was terminated."
        if exit_status is None:
            return "The playbook was killed."
        if exit_status:
            cause = reports.cause(reports.account(output), run.output, credentials.secrets)
            return cause or f"The playbook ended with status {exit_status}."
        return "" if run.had_hosts else "The playbook ran no task: none of its plays matches a host."

    def _deadline(self) -> float:
        return min(time.time() + self.seconds, self.means.stop.deadline_at)

    def _why_stop(self) -> str:
        # At its deadline a run ends by itself, and has then failed.
        is_in_time = time.time() < self._run.deadline_at
        return (self.means.stop.reason() if is_in_time else "") or self.why_stop()
