"""One cluster's run, from saving `next_version` to saving how it ended."""

from __future__ import annotations

import shutil
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from ...module_utils.errors import SlipwayError
from ..settings.fleet import FleetSettings
from . import documents, providers, records, reports, variables
from .credentials import Credentials
from .playbook_run import PlaybookRun
from .priorities import Decision, State
from .problems import without_secrets
from .records import Record
from .registry import Cluster
from .snapshots import Snapshots
from .status import Version
from .stopping import Stop
from .store import Store


@dataclass(frozen=True)
class Means:
    """What all runs of a pass share."""

    settings: FleetSettings
    store: Store
    snapshots: Snapshots
    credentials: Credentials
    stop: Stop


class Operation:
    """The caller has claimed the cluster."""

    def __init__(self, means: Means, cluster: Cluster, record: Record, target: Version) -> None:
        self._means = means
        self._cluster = cluster
        self._record = record
        self._target = target
        self._home = means.store.folder(cluster.id)
        # Always the same path: the next pass removes what a killed one left, and messages that name it merge.
        self._work = self._home / "work"
        self._output = self._home / "output"
        self._deadline_at = min(time.time() + means.settings.fleet_deadline, means.stop.deadline_at)
        self._looked_at = 0.0
        self._run = PlaybookRun(self._work, means.store.run_lock(cluster.id), self._deadline_at, self._why_stop)

    def perform(self, reason: str) -> Decision:
        store, secrets, started = self._means.store, self._means.credentials.answers.values(), datetime.now(UTC)
        status = self._cluster.status.begun(self._record, self._target, started)
        store.write(self._cluster.id, status)
        error = without_secrets(self._attempt(), secrets)
        report = str(reports.keep(self._home / "runs", started, self._output, self._run.output or error, secrets))
        now = datetime.now(UTC)
        if not error:
            state, status = State.SUCCEEDED, status.succeeded(now, report)
        elif self._run.stopped_for and not self._run.terminated:
            state, status, reason = State.STOPPED, status.stopped(report), self._run.stopped_for
        else:
            kind = "deadline" if time.time() >= self._deadline_at else "run"
            reason = f"Stopped by the cluster's deadline. {error}" if kind == "deadline" else error
            state, status = State.FAILED, status.failed(kind, reason, now, report, self._means.settings.fleet_backoff)
        store.write(self._cluster.id, status)
        reports.prune(self._home / "runs", status)
        return Decision(replace(self._cluster, status=status), state, reason, self._target)

    def _attempt(self) -> str:
        """What went wrong, if anything."""
        try:
            shutil.rmtree(self._work, ignore_errors=True)
            self._work.mkdir(mode=0o700)
            reports.clear(self._output)
            exit_status = self._run.run(self._arguments(), self._means.credentials.answers, self._output)
        except SlipwayError as error:
            return str(error)
        except Exception as error:  # Whatever it is, it is this cluster's problem, and the others go on.
            return f"On the controller: {type(error).__name__}: {error}"
        finally:
            shutil.rmtree(self._work, ignore_errors=True)
        if self._run.terminated:
            return "The playbook did not end by itself, and was terminated."
        if exit_status is None:
            return "The playbook was killed."
        if exit_status:
            return reports.cause(self._output, self._run.output) or f"The playbook ended with status {exit_status}."
        return "" if self._run.had_hosts else "The playbook ran no task: none of its plays matches a host."

    def _arguments(self) -> list[str]:
        means, record, inventory = self._means, self._record, self._cluster.inventory
        provider = providers.named(record.provider, means.settings)
        checkout, shared = self._work / "channel", {}
        if self._target.channel:
            means.snapshots.check_out(self._target.channel, checkout)
            shared = variables.of_channel(checkout)
        playbook = provider.provision if record.wanted else provider.decommission
        playbook = providers.locate(playbook, [checkout, Path(means.settings.fleet_dir)])
        # Variables of `all` in the first inventory file are the weakest that a host can have.
        named = {"slipway_cluster_name": record.id} if provider.names_cluster else {}
        documents.write(self._work / "shared.yml", {"all": {"vars": {**named, **shared}}})
        above = variables.added(shared, inventory, means.credentials) | variables.of_fleet(
            record, checkout, self._output
        )
        documents.write(self._work / "fleet.yml", above)
        return [
            f"--inventory={self._work / 'shared.yml'}",
            f"--inventory={inventory}",
            f"--extra-vars=@{self._work / 'fleet.yml'}",
            *means.credentials.options,
            *means.credentials.vault_options,
            playbook,
        ]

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
