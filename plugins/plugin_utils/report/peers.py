"""How long the other hosts took for the same work."""

from __future__ import annotations

import bisect
from collections import defaultdict


class Peers:
    """First told all times, then asked. An answer costs O(log n), since each host of a long roll asks."""

    def __init__(self) -> None:
        self._times: dict[str, dict[str, int]] = defaultdict(dict)
        self._ordered: dict[str, list[int]] = {}

    def add(self, work: str, host: str, time: int) -> None:
        """Of a host that did the work several times, the longest counts."""
        times = self._times[work]
        if time > times.get(host, -1):
            times[host] = time

    def typical(self, work: str, but: str) -> float | None:
        """The median of all hosts but this one."""
        times = self._times[work]
        if not (count := len(times) - (but in times)):
            return None
        if work not in self._ordered:
            self._ordered[work] = sorted(times.values())
        ordered = self._ordered[work]
        own = bisect.bisect_left(ordered, times[but]) if but in times else count
        return sum(ordered[middle + (middle >= own)] for middle in ((count - 1) // 2, count // 2)) / 2
