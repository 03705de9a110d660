"""A last line on a terminal that is drawn anew in place, and makes way for whatever else is printed."""

from __future__ import annotations

import shutil
import sys
import threading
from typing import Any, TextIO

ERASE = "\r\x1b[K"


class StatusLine:
    def __init__(self) -> None:
        self._terminal = sys.stdout
        self._lock = threading.RLock()
        self._is_shown = self._is_mid_line = False
        sys.stdout, sys.stderr = _Yielding(sys.stdout, self), _Yielding(sys.stderr, self)

    def show(self, text: str) -> None:
        with self._lock:
            # A prompt is waiting for its answer.
            if not self._is_mid_line:
                self._draw(text[: shutil.get_terminal_size().columns - 1])

    def write(self, stream: TextIO, text: str) -> int:
        with self._lock:
            if self._is_shown:
                self._draw("")
            self._is_mid_line = not text.endswith("\n") if text else self._is_mid_line
            written = stream.write(text)
            stream.flush()
            return written

    def _draw(self, text: str) -> None:
        self._terminal.write(ERASE + text)
        self._terminal.flush()
        self._is_shown = bool(text)


class _Yielding:
    def __init__(self, stream: TextIO, line: StatusLine) -> None:
        self._stream, self._line = stream, line

    def write(self, text: str) -> int:
        return self._line.write(self._stream, text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
