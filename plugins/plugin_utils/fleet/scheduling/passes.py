"""A pass over the fleet: refresh, choose, run."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ....module_utils.errors import SlipwayError
from ..running import written
from ..running.means import Means
from ..running.playbook_run import ansible_runner
from ..running.visit import FOLDER_CHANGED
from ..sources import channels, registry
from ..sources.channels import Head
from ..sources.registry import Cluster
from ..status.cluster_status import Status
from ..status.problems import without_secrets
from .board import Board
from .decisions import Decision, Priority, State, Work, queue
from .locks import Busy
from .ownership import Owners
from .rollout import Stage
from .selection import Selection
from .turns import Turn

RESOLVE_AGAIN = timedelta(minutes=1)

Say = Callable[[str], None]
BUSY = "another pass, or the run of a killed one, is working on it"


class Pass:
    """`first`: of its command. Only that one runs the clusters of `slipway_fleet_only` whatever their need.

    A dry one needs snapshots that it may write to, as `Snapshots.scratch` gives.
    """

    def __init__(self, means: Means, dry: bool, first: bool = True) -> None:
        self._means = means
        self._fleet = Path(means.settings.fleet_dir)
        if not dry:
            means.store.create()
            # Before the folders are read, since what is handed back is part of their version.
            for name in means.store.clusters():
                self._sweep(name)
        # Status before channels: whatever another pass does with a newer version then shows as a changed status.
        clusters, selection = registry.read_all(self._fleet, means.store), Selection(means.settings)
        now = datetime.now(UTC)
        for name, cluster in clusters.items():
            status = cluster.status.set_back(now)
            if status is not cluster.status:
                clusters[name] = replace(cluster, status=status) if dry else self._amended(cluster, status)
        if first:
            selection.check(clusters.values())
        names = {each.record.channel for each in clusters.values() if each.record and not selection.why_skipped(each)}
        self.heads = channels.resolve(names, means.settings, means.snapshots)
        self._resolved_at = datetime.now(UTC)
        self._owners = Owners(means, clusters.values(), self.heads)
        self._board = Board(means, clusters, self.heads, dry, first)

    def decisions(self) -> list[Decision]:
        return self._board.decisions()

    def stages(self) -> list[Stage]:
        return self._board.stages()

    def steps(self, channel: str, environment: str) -> list[str]:
        return self._board.steps(channel, environment)

    def succeeded(self) -> list[str]:
        """Those with a run that did, whatever was found afterwards."""
        return self._board.ran

    def unfinished(self) -> list[str]:
        """Those that `slipway_fleet_operation` has yet to pass on."""
        return self._board.unfinished()

    def notice(self) -> str:
        return self._board.notice

    def perform(self, say: Say) -> list[Decision]:
        decisions = self.decisions()
        for decision in decisions:
            self._note_configuration(decision)
        if queue(decisions):
            ansible_runner()
            self._work_off(say)
            self._prune()
        self._board.conclude()
        return self.decisions()

    def _note_configuration(self, decision: Decision) -> None:
        cluster = decision.cluster
        if cluster.status_error or decision.state in (State.SKIPPED, State.BLOCKED, State.MISSING):
            return
        if decision.state is State.BROKEN and not (
            cluster.status.finding and cluster.status.finding.cause == decision.reason
        ):
            status = cluster.status.misconfigured(decision.reason, datetime.now(UTC))
        elif decision.state is State.DECOMMISSIONED:
            status = cluster.status.mended().released()
        else:
            status = cluster.status.mended(due=decision.state in (State.QUEUED, State.WAITING))
        if status is not cluster.status:
            self._board.clusters[cluster.id] = self._amended(cluster, status)

    def _amended(self, cluster: Cluster, status: Status) -> Cluster:
        """As it was, if that cannot be stored now. The overview has the reason even so."""
        store = self._means.store
        with contextlib.suppress(Busy, OSError, SlipwayError), store.claimed(cluster.id):
            if store.read(cluster.id) == cluster.status:
                store.write(cluster.id, status)
                return replace(cluster, status=status)
        return cluster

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

    def _work_off(self, say: Say) -> None:
        running: dict[Future[Decision], Turn] = {}
        with ExitStack() as claims, ThreadPoolExecutor(self._means.settings.fleet_concurrency) as pool:
            done: set[Future[Decision]] = set()
            while True:
                heads = self._heads_anew()
                # Chosen anew after each turn, and with what other passes have found: each can open or close a gate.
                with self._board.editing():
                    self._board.note_heads(heads)
                    ended = [(running.pop(future), future.result()) for future in done]
                    for turn, decision in ended:
                        self._board.finish(turn.decision, decision, turn.touched)
                        turn.claim.close()
                    started, passed_over = self._start([turn.decision for turn in running.values()], claims)
                for decision in [*(each for _turn, each in ended), *passed_over]:
                    say(_told(decision))
                for turn in started:
                    say(f"{turn.decision.cluster.id}: {turn.decision.reason}")
                    running[pool.submit(turn.take)] = turn
                if not running and not passed_over:
                    return
                # One that was passed over may have been the first of its environment.
                done = wait(running, 0 if passed_over else None, FIRST_COMPLETED).done

    def _heads_anew(self) -> Mapping[str, Head]:
        """A pass over many clusters takes hours, and must not go on with a version that was taken back meanwhile."""
        now = datetime.now(UTC)
        if abs(now - self._resolved_at) < RESOLVE_AGAIN or self._means.stop.reason():
            return {}
        self._resolved_at = now
        return channels.resolve(self.heads, self._means.settings, self._means.snapshots)

    def _start(self, running: Collection[Decision], claims: ExitStack) -> tuple[list[Turn], list[Decision]]:
        started: list[Turn] = []
        passed_over: list[Decision] = []
        for decision in self._startable(running):
            if len(running) + len(started) == self._means.settings.fleet_concurrency:
                break
            claim = claims.enter_context(ExitStack())
            if hindrance := self._claim(decision, claim):
                claim.close()
                self._board.pass_over(hindrance)
                passed_over.append(hindrance)
            else:
                self._board.start(decision)
                started.append(Turn(self._means, self._owners, decision, claim))
        return started, passed_over

    def _startable(self, running: Collection[Decision]) -> list[Decision]:
        if self._means.stop.reason():
            return []
        names = {each.cluster.id for each in running}
        queued = [each for each in queue(self.decisions()) if each.cluster.id not in names]
        ranks = {name: rank for rank, name in enumerate(self._means.settings.fleet_environments)}

        def place(decision: Decision) -> tuple[str, int]:
            known = decision.cluster.record or decision.cluster.status
            return known.channel, ranks.get(known.environment, 0)

        # A cluster that this pass may yet release does not first spend a run on the old version.
        opening = {place(each) for each in (*running, *queued) if not each.meanwhile and each.priority < Priority.WATCH}

        def may_be_released(decision: Decision) -> bool:
            channel, rank = place(decision)
            return decision.meanwhile and any((channel, earlier) in opening for earlier in range(rank + 1))

        return [each for each in queued if not may_be_released(each)]

    def _claim(self, decision: Decision, claim: ExitStack) -> Decision | None:
        """Why its turn cannot begin, if it cannot."""
        cluster, store = decision.cluster, self._means.store
        try:
            claim.enter_context(store.claimed(cluster.id))
        except Busy:
            return Decision(cluster, State.BUSY, BUSY)
        except OSError as error:
            return Decision(cluster, State.FAILED, without_secrets(f"Its status cannot be stored: {error}"))
        fresh = registry.read(self._fleet, store, cluster.id)
        if fresh.status != cluster.status:
            return Decision(fresh, State.BUSY, "another pass has worked on it meanwhile")
        # A look applies nothing, so it does not mind a file that was edited, or that the run before it wrote.
        same = fresh.record == cluster.record if decision.work is Work.LOOK else fresh == cluster
        return None if same else Decision(fresh, State.STOPPED, FOLDER_CHANGED)

    def _prune(self) -> None:
        if (needed := self._board.prune()) is not None:
            with contextlib.suppress(FileNotFoundError):  # another pass is pruning too
                self._means.snapshots.prune(needed)


def _told(ended: Decision) -> str:
    if ended.state is State.SUCCEEDED:
        return f"{ended.cluster.id}: {'healthy' if ended.work is Work.LOOK else ended.state}"
    return f"{ended.cluster.id}: {ended.state}: {ended.reason}"
