"""Nested deadlines: run > phase > task. They are kept on the controller, and hosts are told only what is left."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .run_state import RunState

# For whoever supervises the run, as a fleet does: a Unix time, and a file whose existence asks for a stop.
OUTER_DEADLINE, STOP_FILE = "SLIPWAY_DEADLINE_AT", "SLIPWAY_STOP_FILE"


@dataclass(frozen=True)
class Limits:
    run: float | None = None
    phases: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Allowance:
    seconds: float
    level: str  # "task", "phase" or "run": whose deadline is the nearest
    name: str  # that deadline, for people


class Deadlines:
    """On the monotonic clock, which all of Ansible's workers share."""

    def __init__(self, state: RunState, limits: Limits) -> None:
        self._state = state
        self._limits = limits

    def allowance(self, phase: str | None, task_seconds: float) -> Allowance:
        candidates = []
        run_left = self._left(self._limits.run, "run")
        if run_left is not None:
            candidates.append(Allowance(run_left, "run", f"slipway_deadline ({self._limits.run:g} s)"))
        if outer := os.environ.get(OUTER_DEADLINE):
            candidates.append(
                Allowance(max(0.0, float(outer) - time.time()), "run", "the cluster's deadline in the fleet")
            )
        if phase is not None:
            limit = self._limits.phases.get(phase)
            if (phase_left := self._left(limit, "phase", name=phase)) is not None:
                candidates.append(Allowance(phase_left, "phase", f"the deadline of the phase {phase} ({limit:g} s)"))
        return min([*candidates, own_allowance(task_seconds)], key=lambda allowance: allowance.seconds)

    def announce_run(self, **fields: str) -> None:
        self._left(None, "run")
        self._state.note("run", started=self._state.get("start", "run")["wall"], limit=self._limits.run, **fields)

    def _left(self, limit: float | None, kind: str, **fields: str) -> float | None:
        """A run or a phase starts with the first task that asks."""
        key = ("start", kind, *fields.values())
        if (start := self._state.get(*key)) is None:
            now = {"wall": time.time(), "steady": time.monotonic()}
            if self._state.put_once(now, *key):
                self._state.note(kind, started=now["wall"], limit=limit, **fields)
            start = self._state.get(*key)
        return None if limit is None else max(0.0, float(start["steady"]) + limit - time.monotonic())


def own_allowance(seconds: float) -> Allowance:
    return Allowance(seconds, "task", f"the task's timeout ({seconds:g} s)")


def own_waits(arguments: Mapping[str, Any]) -> float:
    """The waits that have limits of their own, for which a task gets more time."""
    scripts = (script for batch in arguments.get("batches") or () for script in batch["scripts"])
    named = (arguments.get(name) or 0 for name in ("ready_seconds", "request_seconds"))
    return sum(map(float, [*named, *(script["timeout"] for script in scripts)]))


def is_asked_to_stop() -> bool:
    return os.path.exists(os.environ.get(STOP_FILE, ""))
