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
    withheld: Interrupted | Taken | None = None  # why it was not to
    stopped_for: str = ""
    overdue: bool = False
    account: reports.Account | None = None
    sighting: Sighting | None = None
    stats: dict[str, Any] | None = None  # what the playbook has published with `set_stats`


@dataclass(frozen=True)
class Errand:
    purpose: str  # as `workspace.fill` takes it
    brief: Brief
    folder: Path  # for its log and its report
    seconds: float
    # Called before the playbook. It may raise `Interrupted` or `Taken`, and then nothing is kept.
    admit: Callable[[Workspace], None]
    # Besides the end of the pass.
    why_stop: Callable[[], str] = lambda: ""


class Attempt:
    def __init__(self, means: Means, cluster: Cluster, record: Record, errand: Errand) -> None:
        self._means, self._cluster, self._record, self._errand = means, cluster, record, errand
        # Always the same path: the next pass removes what a killed one left, and messages that name it merge.
        self._work, self._output = means.store.work(cluster.id), means.store.output(cluster.id)
        self._log = Log(errand.folder / reports.LOG, means.credentials.secrets)
        lock = means.store.run_lock(cluster.id)
        self._run = PlaybookRun(self._work, lock, self._deadline(), self._why_stop, self._log.add)
        self._started = False

    def make(self) -> Ending:
        run = self._run
        try:
            error = self._error()
        except (Interrupted, Taken) as why:
            return Ending(str(why), started=False, withheld=why)
        error = without_secrets(workspace.with_real_paths(error, self._work), self._means.credentials.secrets)
        self._log.close(run.output or error)
        return Ending(
            error,
            report=str(reports.keep(self._errand.folder, self._output)),
            started=self._started,
            stopped_for="" if run.terminated or not error else run.stopped_for,
            overdue=time.time() >= run.deadline_at,
            account=reports.account(self._output),
            sighting=sighting.read(self._means.store.folder(self._cluster.id)),
            stats=run.stats,
        )

    def _error(self) -> str:
        run = self._run
        try:
            exit_status = self._play()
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
            cause = reports.cause(reports.account(self._output), run.output, self._means.credentials.secrets)
            return cause or f"The playbook ended with status {exit_status}."
        return "" if run.had_hosts else "The playbook ran no task: none of its plays matches a host."

    def _play(self) -> int | None:
        run, work, errand, credentials = self._run, self._work, self._errand, self._means.credentials
        rescue = self._means.store.folder(self._cluster.id) / "written" / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
        reports.clear(self._output)
        written.hand_back(work, was_killed=True)
        with workspace.private(work):
            pinned_at = time.time_ns()
            filled = workspace.fill(
                work, self._means, self._cluster, self._record, errand.brief.channel, errand.purpose
            )
            errand.admit(filled)
            replace_json(work / "brief.json", asdict(errand.brief))
            run.environment = {sighting.VARIABLE: str(work / "brief.json"), **credentials.environment(errand.purpose)}
            # Finding out who holds its hosts may have meant reading other clusters' inventories.
            run.deadline_at, self._started = self._deadline(), True
            with written.handed_back(work, pinned_at, rescue):
                return run.run(filled.arguments, credentials.answers, self._output)

    def _deadline(self) -> float:
        return min(time.time() + self._errand.seconds, self._means.stop.deadline_at)

    def _why_stop(self) -> str:
        # At its deadline a run ends by itself, and has then failed.
        is_in_time = time.time() < self._run.deadline_at
        return (self._means.stop.reason() if is_in_time else "") or self._errand.why_stop()
