"""Follow the journal that workers append to."""

from __future__ import annotations

import contextlib
import json
from pathlib import Path
from typing import Any


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0

    def news(self) -> list[dict[str, Any]]:
        """The records since the last call. A line that is still being written waits for the next."""
        try:
            if self._path.stat().st_size == self._offset:
                return []
            with self._path.open("rb", buffering=0) as journal:
                journal.seek(self._offset)
                unread = journal.readall()
        except FileNotFoundError:
            return []
        complete = unread[: unread.rfind(b"\n") + 1]
        self._offset += len(complete)
        records = []
        for line in complete.splitlines():
            # A worker that was killed can leave half a line.
            with contextlib.suppress(ValueError):
                records.append(json.loads(line))
        return records
