"""A pass over the fleet: refresh, choose, run."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ....module_utils.errors import SlipwayError
from ..running import written
from ..running.means import Means
from ..running.operation import Operation
from ..running.playbook_run import ansible_runner
from ..running.visit import FOLDER_CHANGED
from ..sources import channels, registry
from ..status.problems import without_secrets
from .locks import Busy
from .ownership import Owners
from .priorities import Chooser, Decision, State, queue, why_skipped


class Pass:
    """Each cluster has at most one turn, so that none can keep another from its own."""

    def __init__(self, means: Means, dry: bool) -> None:
        self._means = means
        self._fleet = Path(means.settings.fleet_dir)
        if not dry:
            means.store.create()
            # Before the folders are read, since what is handed back is part of their version.
            for name in means.store.clusters():
                self._sweep(name)
        # Status before channels: whatever another pass does with a newer version then shows as a changed status.
        self._clusters = registry.read_all(self._fleet, means.store)
        selected = (each for each in self._clusters.values() if not why_skipped(each, means.settings))
        names = {each.record.channel for each in selected if each.record}
        self._heads = channels.resolve(names, means.settings, None if dry else means.snapshots)
        self._owners = Owners(means, self._clusters.values(), self._heads)
        self._ended: dict[str, Decision] = {}

    def decisions(self) -> list[Decision]:
        chooser = Chooser(self._means.settings, self._clusters.values(), self._heads, datetime.now(UTC))
        return [self._ended.get(name) or chooser.decide(cluster) for name, cluster in self._clusters.items()]

    def perform(self, say: Callable[[str], None]) -> list[Decision]:
        decisions = self.decisions()
        for decision in decisions:
            self._note_configuration(decision)
        if queue(decisions):
            ansible_runner()
            self._work_off(say)
            self._prune()
        return self.decisions()

    def _note_configuration(self, decision: Decision) -> None:
        cluster, store = decision.cluster, self._means.store
        if cluster.status_error or decision.state in (State.SKIPPED, State.BLOCKED, State.MISSING):
            return
        if decision.state is State.BROKEN:
            status = cluster.status.misconfigured(decision.reason, datetime.now(UTC))
        elif decision.state is State.DECOMMISSIONED:
            status = cluster.status.mended().released()
        else:
            status = cluster.status.mended(due=decision.state is State.QUEUED)
        if status is cluster.status:
            return
        # The overview has the reason even if it cannot be stored.
        with contextlib.suppress(Busy, OSError, SlipwayError), store.claimed(cluster.id):
            if store.read(cluster.id) == cluster.status:
                store.write(cluster.id, status)
                self._clusters[cluster.id] = replace(cluster, status=status)

    def _sweep(self, name: str) -> None:
        """A killed pass leaves its copies, with their keys, and the cluster may never get another turn."""
        store = self._means.store
        if os.path.exists(store.work(name)):
            with contextlib.suppress(Busy, OSError, SlipwayError), store.claimed(name):
                try:
                    written.hand_back(store.work(name), was_killed=True)
                except SlipwayError as error:
                    backoff = self._means.settings.fleet_backoff
                    store.write(name, store.read(name).failed("run", str(error), datetime.now(UTC), "", backoff))
                shutil.rmtree(store.work(name))

    def _work_off(self, say: Callable[[str], None]) -> None:
        slots = self._means.settings.fleet_concurrency
        running: dict[Future[Decision], str] = {}
        with ThreadPoolExecutor(slots) as pool:
            while True:
                for decision in self._startable(set(running.values()))[: slots - len(running)]:
                    say(f"{decision.cluster.id}: {decision.reason}")
                    running[pool.submit(self._turn, decision)] = decision.cluster.id
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    name, ended = running.pop(future), future.result()
                    self._ended[name], self._clusters[name] = ended, ended.cluster
                    say(f"{name}: {ended.state}" + ("" if ended.state is State.SUCCEEDED else f": {ended.reason}"))

    def _startable(self, running: set[str]) -> list[Decision]:
        """Chosen anew after each turn, since one that succeeds can release the next environment."""
        if self._means.stop.reason():
            return []
        queued = queue(self.decisions())
        pending = running | {each.cluster.id for each in queued}
        # A cluster that this pass may yet release does not spend its turn on the old version.
        return [each for each in queued if each.cluster.id not in running and each.awaited.isdisjoint(pending)]

    def _turn(self, decision: Decision) -> Decision:
        cluster, store = decision.cluster, self._means.store
        try:
            with store.claimed(cluster.id):
                fresh = registry.read(self._fleet, store, cluster.id)
                if fresh.status != cluster.status:
                    return Decision(fresh, State.BUSY, "another pass has worked on it meanwhile")
                if fresh != cluster or not (fresh.record and decision.target):
                    return Decision(fresh, State.STOPPED, FOLDER_CHANGED)
                operation = Operation(self._means, self._owners, fresh, fresh.record, decision.target)
                return operation.perform(decision.reason)
        except Busy:
            return Decision(cluster, State.BUSY, "another pass, or the run of a killed one, is working on it")
        except OSError as error:
            return Decision(cluster, State.FAILED, without_secrets(f"Its status cannot be stored: {error}"))

    def _prune(self) -> None:
        if any(each.status_error for each in self._clusters.values()):
            return  # there is no telling what that one needs
        statuses = [each.status for each in self._clusters.values()]
        versions = [version for each in statuses for version in (each.current_version, each.next_version) if version]
        with contextlib.suppress(FileNotFoundError):  # another pass is pruning too
            self._means.snapshots.prune({version.channel for version in versions})
