"""What the planner needs to know of a list of addons."""

from __future__ import annotations

import functools
from collections.abc import Collection

from ....module_utils.kube.charts.model import READY_SECONDS, ROLLBACK_SECONDS, Release
from ...planning.plan import ListedCharts
from .model import Addons


def listed_charts(addons: Addons, keep: Collection[str]) -> ListedCharts:
    take_over = {Release(chart.namespace, chart.name): chart.take_over for chart in addons.charts}
    return ListedCharts(take_over, frozenset(keep), _longest_chain(addons))


def _longest_chain(addons: Addons) -> float:
    """The seconds beyond those of the manifests that follow nothing."""
    after = {entry.position: entry.after for entry in addons.entries}
    own = {position: READY_SECONDS if earlier else 0 for position, earlier in after.items()}
    own.update({chart.position: chart.timeout or READY_SECONDS for chart in addons.charts})

    @functools.cache
    def until_ready(position: int) -> float:
        return own[position] + max(map(until_ready, after[position]), default=0)

    # Nothing follows a chart that has failed, so a chain has one rollback at most.
    undoing = max((max(ROLLBACK_SECONDS, chart.timeout or 0) for chart in addons.charts), default=0)
    return max(map(until_ready, after), default=0) + undoing
