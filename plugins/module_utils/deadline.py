"""The time that a module has left, on this machine's monotonic clock."""

from __future__ import annotations

import math
import time
from contextvars import ContextVar
from typing import Callable

from .errors import DeadlineExceeded

# Undoing gets time of its own, so that a missed deadline leaves nothing half-done.
UNDO_SECONDS = 60
EXPLAIN_SECONDS = 10
BRIEFEST_POLL = 0.04
MOST_LEEWAY = 30
_leeway = ContextVar("leeway", default=0.0)


def for_answer(usual: float) -> float:
    """The seconds for one question. In a patient wait they grow, or a host that is always slower would never pass."""
    return usual + _leeway.get()


class Deadline:
    def __init__(self, seconds: float, patient: bool = False) -> None:
        """`patient`: the operator has chosen this time, so Slipway's own shorter limits give way to it."""
        self._end = time.monotonic() + seconds
        self.patient = patient

    def remaining(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def own_limit(self, usual: float) -> float:
        """The seconds for a wait whose end fails the work. A slow host needs them to give way to the operator's."""
        return math.inf if self.patient else usual

    def for_undoing(self) -> Deadline:
        """A host that needs long for a change needs as long to take it back."""
        return Deadline(max(UNDO_SECONDS, self.remaining() if self.patient else 0), self.patient)

    def patience(self, usual: float) -> Deadline:
        """For a wait that must end in time to say what was in the way."""
        left = self.remaining() - min(EXPLAIN_SECONDS, self.remaining() / 4)
        return Deadline(left if self.patient else min(usual, left), self.patient)

    def with_time_to_explain(self) -> Deadline:
        """For a question inside a wait: it is the wait that reports a missed deadline, with its obstacle."""
        return Deadline(max(EXPLAIN_SECONDS, self.remaining()))

    def check(self, doing: str) -> None:
        if not self.remaining():
            raise DeadlineExceeded(f"The deadline passed while {doing}.")

    def wait(self, awaited: str, obstacle: Callable[[], str | None], interval: float = 0.5) -> None:
        """Poll until `obstacle` returns None; until then it returns what is still in the way."""
        started = time.monotonic()
        while (reason := self._ask(obstacle, time.monotonic() - started)) is not None:
            if not self.remaining():
                raise DeadlineExceeded(f"The deadline passed while waiting for {awaited}: {reason}")
            # A short wait should end promptly, and a long one leave the processor to what is awaited.
            pause = min(interval, BRIEFEST_POLL + (time.monotonic() - started) / 15)
            time.sleep(min(pause, self.remaining()))

    def _ask(self, obstacle: Callable[[], str | None], waited: float) -> str | None:
        before = _leeway.set(min(waited / 2, self.remaining() / 10, MOST_LEEWAY) if self.patient else 0)
        try:
            return obstacle()
        finally:
            _leeway.reset(before)
