"""The chain of tasks and hosts that determined how long a run took."""

from __future__ import annotations

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .history import History, Task
from .peers import Peers

Json = dict[str, Any]

MOST_SLOW_HOSTS = 5
# Some host always ends last. It is slow only if others need this much less, in seconds and as a share of its time.
SLOW_SECONDS, SLOW_SHARE = 1.0, 0.25


@dataclass(slots=True)
class _Span:
    """A task on a host, in whole milliseconds of the run, so that the path's parts add up exactly."""

    task: Task
    start: int
    end: int
    # Its place among all spans, and among those of its host.
    number: int
    index: int
    previous: _Span | None
    # Ansible gives a task to all hosts of its barrier before it goes on.
    barrier: list[_Span]
    in_barrier: Peers
    in_phase: Peers


def critical_path(history: History, now: float, entries: Mapping[str, list[Json]]) -> Json:
    """`entries` are each host's tasks, as the report has them."""
    total = max(0, _milliseconds(now - history.started))
    links, reached = [], 0
    for span in reversed(list(_backwards(_spans(history, total)))):
        has_fork = span.previous is not None and span.previous.barrier is span.barrier
        offered = span.start if has_fork else max(reached, span.barrier[0].start)
        entry = entries[span.task.host][span.index]
        links.append(
            {
                "host": span.task.host,
                "index": span.index,
                **{name: entry[name] for name in ("name", "phase", "outcome")},
                "start": span.start / 1000,
                "before": (offered - reached) / 1000,
                "queued": (span.start - offered) / 1000,
                **_times(span, history.started),
            }
        )
        reached = span.end
    after = (total - reached) / 1000
    slow: dict[str, float] = {}
    for link in links:
        if excess := sum(part["excess"] for part in link["steps"] or [link] if part["slow"]):
            slow[link["host"]] = slow.get(link["host"], 0.0) + excess
    return {
        "working": round(sum(link["seconds"] for link in links), 3),
        "queued": round(sum(link["queued"] for link in links), 3),
        "between": round(sum(link["before"] for link in links) + after, 3),
        "after": after,
        "slow_hosts": [
            {"name": name, "excess": round(excess, 3)} for name, excess in Counter(slow).most_common(MOST_SLOW_HOSTS)
        ],
        "tasks": links,
    }


def _spans(history: History, total: int) -> list[_Span]:
    """In the order of their starts, and within the run, even if the clock has gone back."""
    spans: list[_Span] = []
    latest: dict[str, _Span] = {}
    origin = history.started
    ordered = sorted(_placed(history), key=lambda each: each[0].started)
    for _key, group in itertools.groupby(ordered, lambda each: (each[0].play, each[0].id)):
        barrier: list[_Span] = []
        in_barrier = Peers()
        for task, index, in_phase in group:
            start = min(total, max(0, _milliseconds(task.started - origin)))
            end = total if task.ended is None else min(total, max(start, _milliseconds(task.ended - origin)))
            span = _Span(task, start, end, len(spans), index, latest.get(task.host), barrier, in_barrier, in_phase)
            latest[task.host] = span
            spans.append(span)
            barrier.append(span)
            if not (task.skipped or task.cause):
                for work, spent in _steps(span, origin) or [(task.id, end - start)]:
                    in_barrier.add(work, task.host, spent)
                    in_phase.add(work, task.host, spent)
    return spans


def _placed(history: History) -> Iterator[tuple[Task, int, Peers]]:
    """Each with its place among its host's tasks in the report, and the peers of its phase."""
    places: dict[str, Iterator[int]] = defaultdict(itertools.count)
    for phase in history.phases:
        in_phase = Peers()
        yield from ((task, next(places[task.host]), in_phase) for task in phase.tasks)


def _backwards(spans: list[_Span]) -> Iterator[_Span]:
    """From the last to end, each time to what it had to wait for."""
    by_end = sorted(spans, key=_ending)
    # Of those that were under way when the run was cut, the one that had been so for longest.
    span = max(spans, key=lambda each: each.end, default=None)
    while span:
        yield span
        first, own = span.barrier[0], span.previous
        place = bisect.bisect_left(by_end, (first.start, first.number), key=_ending)
        # Within a task, and under the strategy `free`, there is no barrier: a host waits only for itself.
        awaited = [*by_end[max(0, place - 1) : place], *([own] if own and own.end <= span.start else [])]
        span = max(awaited, key=_ending, default=None)


def _ending(span: _Span) -> tuple[int, int]:
    return span.end, span.number


def _steps(span: _Span, origin: float) -> list[tuple[str, int]]:
    """They fill the task: each lasts until the next begins."""
    if not (starts := span.task.starts):
        return []
    steps, title, start = [], starts[0][0], span.start
    for following, started in starts[1:]:
        end = min(span.end, max(start, _milliseconds(started - origin)))
        steps.append((title, end - start))
        title, start = following, end
    return [*steps, (title, span.end - start)]


def _times(span: _Span, origin: float) -> Json:
    """Step is compared with step, since one task can hold more of them for one host than for another."""
    steps = [{"name": title, **_compared(span, title, spent)} for title, spent in _steps(span, origin)]
    if not steps:
        return {**_compared(span, span.task.id, span.end - span.start), "steps": []}
    known = [step["excess"] for step in steps if step["excess"] is not None]
    return {
        "seconds": (span.end - span.start) / 1000,
        "excess": round(sum(known), 3) if known else None,
        "slow": any(step["slow"] for step in steps),
        "steps": steps,
    }


def _compared(span: _Span, work: str, spent: int) -> Json:
    typical = span.in_barrier.typical(work, but=span.task.host)
    if typical is None:
        # Hosts that roll have the same work in barriers of their own.
        typical = span.in_phase.typical(work, but=span.task.host)
    seconds = spent / 1000
    excess = None if typical is None or span.task.skipped else round(spent - typical) / 1000
    return {"seconds": seconds, "excess": excess, "slow": (excess or 0) >= max(SLOW_SECONDS, SLOW_SHARE * seconds)}


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
