"""Everything that ends a pass early."""

from __future__ import annotations

import math
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from ....module_utils.errors import SlipwayError

POLL_SECONDS = 0.25


class Stop:
    def __init__(self) -> None:
        self._signal = 0
        self._parent = os.getppid()
        self._file = os.environ.get("SLIPWAY_STOP_FILE", "")
        given = os.environ.get("SLIPWAY_DEADLINE_AT", "").strip()
        try:
            self.deadline_at = float(given) if given else math.inf
        except ValueError:
            raise SlipwayError(f"SLIPWAY_DEADLINE_AT is {given!r}, but it must be a Unix time.") from None

    @property
    def unheard(self) -> bool:
        """Ansible's main process no longer reads from its worker, so printing could block for ever."""
        return bool(self._signal) or os.getppid() != self._parent

    def reason(self) -> str:
        if self.unheard:
            return "the pass was told to end"
        if self._file and os.path.exists(self._file):
            return "SLIPWAY_STOP_FILE exists"
        return "SLIPWAY_DEADLINE_AT has passed" if time.time() >= self.deadline_at else ""

    def wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while not self.reason() and (left := end - time.monotonic()) > 0:
            time.sleep(min(left, POLL_SECONDS))

    @contextmanager
    def deferring_signals(self) -> Iterator[None]:
        """SIGINT and SIGTERM take effect at the end, once the runs have stopped and their status is stored."""

        def note(number: int, _frame: FrameType | None) -> None:
            self._signal = number

        previous = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
            if self.unheard:
                signal.raise_signal(self._signal or signal.SIGTERM)
