"""What a change does to a cluster's Kubernetes version, and whether a run would refuse that. No I/O."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ...artifacts.version_table import minor
from ...planning.model import versions
from ...settings.values import version_key
from ..sources.registry import Cluster


def running(cluster: Cluster, wanted: str, had: str, is_its_own: bool) -> list[str]:
    """Oldest first, and empty if unknown. One that was never seen is taken to run what it was last given.

    `had` is what its channel named at its last run. `is_its_own`: `wanted` is not what its channel names now.
    """
    if seen := [each for each in cluster.knowledge.kubernetes if re.fullmatch(r"[0-9]+(\.[0-9]+){2}", each)]:
        return sorted(seen, key=version_key)
    if not (current := cluster.status.current_version):
        return []
    if is_its_own and current.cluster == cluster.digest:
        return [wanted]
    # A lower version of its own is more likely an old pin than a way back.
    return [had] if had and not (is_its_own and version_key(wanted) < version_key(had)) else []


def refusal(runs: Sequence[str], wanted: str, steps: Iterable[str] = ()) -> str:
    """`steps` are the versions that a pass can take it through."""
    by_minor, reached = {minor(each): each for each in steps}, runs[0]
    while (following := (minor(reached)[0], minor(reached)[1] + 1)) in by_minor and following < minor(wanted):
        reached = by_minor[following]
    return versions.jump("kubernetes", wanted, reached, runs[-1], half_done=wanted in runs)
