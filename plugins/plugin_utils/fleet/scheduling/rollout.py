"""Staged rollout: which clusters of earlier environments a channel's version has yet to reach."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..sources.channels import Head
from ..sources.registry import Cluster


@dataclass(frozen=True)
class Stage:
    """Where a channel's newest version, or an operation, stands in one environment."""

    channel: str
    environment: str
    version: str
    commit: str
    admitted: bool
    complete: bool
    clusters: int
    passed: int
    needed: int
    failures: int
    budget: int
    released: str  # when and by whom, if it was
    reason: str


class Rollout:
    """Blocked clusters and those outside the pass's filters count too: no filter may be a way around a test."""

    def __init__(self, order: Sequence[str], clusters: Iterable[Cluster], heads: Mapping[str, Head]) -> None:
        self._awaited: dict[tuple[str, str], frozenset[str]] = {}
        members: dict[tuple[str, str], list[Cluster]] = defaultdict(list)
        failures: dict[tuple[str, str], str] = {}
        for cluster in clusters:
            if cluster.status.failed_channel:
                failures[cluster.status.failed_channel, cluster.status.environment] = cluster.id
            if _is_wanted(cluster):
                place = cluster.record or cluster.status
                known = place.environment in order and place.channel in heads and not heads[place.channel].error
                place = place if known or not cluster.status.environment else cluster.status
                members[place.channel, place.environment].append(cluster)
        for channel, head in heads.items():
            earlier: frozenset[str] = frozenset()
            for environment in order:
                self._awaited[channel, environment] = earlier
                own = members[channel, environment]
                earlier |= {cluster.id for cluster in own if not _runs(cluster, head)}
                # Removing the last test cluster must not release the version that broke it.
                if not own and (failed_on := failures.get((head.digest, environment))):
                    earlier |= {f"a cluster of {environment} (it failed on {failed_on})"}

    def awaited(self, channel: str, environment: str) -> frozenset[str]:
        return self._awaited.get((channel, environment), frozenset()) if channel else frozenset()


def _is_wanted(cluster: Cluster) -> bool:
    if cluster.record:
        return cluster.record.wanted
    # A test cluster's record that is mistyped or lost must not open the way to production.
    status = cluster.status
    return bool((status.current_version or status.next_version) and not status.decommissioning)


def _runs(cluster: Cluster, head: Head) -> bool:
    status = cluster.status
    return bool(status.current_version and status.current_version.channel == head.digest and not status.next_version)
