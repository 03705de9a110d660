"""How one version stands in one environment: its quorum, its budget and its first cluster. No I/O."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Mapping
from functools import cached_property

from ...settings.fleet import FleetSettings, portion
from ..sources.registry import Cluster
from ..status.cluster_status import Found
from ..status.evidence import OPERATIONS, Entry, Kind, Progress, Trial


class Standing:
    """Each answer costs one walk over the environment, however many clusters ask."""

    def __init__(self, entry: Entry, environment: str, members: Mapping[str, Cluster], settings: FleetSettings) -> None:
        self._entry = entry
        self._name = environment or "the fleet"
        self.members = members
        self.proof = entry.proof(environment)
        self.needed = portion(settings.fleet_quorum, len(members))
        self.budget = portion(settings.fleet_max_failures, len(members))

    @cached_property
    def entered(self) -> bool:
        return self.proof.entered

    @cached_property
    def passed(self) -> set[str]:
        """Also clusters that have left since, but none that has relapsed."""
        trials = self.proof.trials.items()
        return {name for name, trial in trials if trial.progress is Progress.PASSED and not trial.failure}

    @cached_property
    def failed(self) -> set[str]:
        return {name for name, trial in self.proof.trials.items() if trial.spends}

    @cached_property
    def halted(self) -> str:
        """Why it may go on to no later environment."""
        return self._spent_by(self.failed)

    @cached_property
    def stopped(self) -> str:
        """Why it may update no further cluster here.

        A version that was completed stays a way for sites to catch up, though some cluster was ill when it left it.
        """
        if not self.proof.complete_at:
            return self.halted
        past = {name for name in self.failed if self.proof.trials[name].progress is Progress.PASSED}
        return self._spent_by(self.failed - {name for name in past if not self._has_it(self.members.get(name))})

    @cached_property
    def unproven(self) -> str:
        """Why this is not yet the evidence that later environments need. Once it was, new clusters change nothing."""
        if self.halted:
            return self.halted
        relapsed = [
            name for name, trial in self.proof.trials.items() if trial.progress is Progress.PASSED and trial.failure
        ]
        present = [name for name in relapsed if name in self.members and not _is_blocked(self.members[name])]
        if present or (relapsed and not self.passed):
            return f"it must first be healthy again on {some(present or relapsed)}"
        if self.proof.complete_at:
            return ""
        if not self.members:
            return f"{self._name} has lost its clusters: add one, or take it off slipway_fleet_environments"
        left = [each for each in self.members.values() if each.id not in self.passed]
        if len(self.members) - len(left) >= self.needed:
            left = [each for each in left if not (_is_blocked(each) or each.status.is_found(Found.UNREACHABLE))]
        return f"it must first run and stay healthy on {some([each.id for each in left])}" if left else ""

    @cached_property
    def has_canary(self) -> bool:
        """Whether an update to it has been seen to work here."""
        return any(self.proof.trials[name].kind is not Kind.FIRST for name in self.passed)

    @cached_property
    def awaits_canary(self) -> str:
        """Why no further cluster may be the first."""
        trying: list[str] = []
        silent: list[str] = []
        given_up = [*self.failed]
        for name, trial in self.proof.trials.items():
            cluster = self.members.get(name)
            if trial.kind is Kind.FIRST or trial.failure or name in self.passed:
                continue
            if not cluster or _gets_no_look(cluster) or self._has_moved_on(cluster, trial):
                given_up.append(name)
            else:
                # A run that found it dark and changed nothing has left no trial.
                (silent if _went_dark(cluster, trial) else trying).append(name)
        if trying:
            return f"it goes to {some(trying)} first, and must stay healthy there"
        if len(given_up) >= self.budget:
            return f"it went to {some(given_up)} first, and has not proved healthy there"
        # One dark site must not stop a rollout, and a version that cuts sites off must not go through them all.
        return f"{some(silent)} went dark after they took it" if len(silent) > self.budget else ""

    def _spent_by(self, failed: Collection[str]) -> str:
        if len(failed) < self.budget:
            return ""
        return f"it failed on {some(failed)}, which spends the failure budget of {self._name}"

    def _has_it(self, cluster: Cluster | None) -> bool:
        return bool(cluster and (self._entry.channel == OPERATIONS or cluster.status.names(self._entry.digest)))

    def _has_moved_on(self, cluster: Cluster, trial: Trial) -> bool:
        """A status from before the trial says nothing: another pass may have begun it since."""
        started = cluster.status.started_at
        return bool(started and started > trial.at and not self._has_it(cluster))


def _gets_no_look(cluster: Cluster) -> bool:
    unreadable = not cluster.record or cluster.error or cluster.status_error
    return bool(unreadable or _is_blocked(cluster) or cluster.status.is_found(Found.WIPED))


def _is_blocked(cluster: Cluster) -> bool:
    return bool(cluster.record and cluster.record.update_block)


def _went_dark(cluster: Cluster, trial: Trial) -> bool:
    finding = cluster.status.finding
    return bool(finding and finding.found is Found.UNREACHABLE and finding.at >= trial.at)


def some(names: Collection[str]) -> str:
    return ", ".join(heapq.nsmallest(3, names)) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
