"""Follow the journal that workers append to."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = str(path)
        self._offset = 0

    def news(self) -> list[dict[str, Any]]:
        """The records since the last call. A line that is still being written waits for the next."""
        try:
            if (size := os.stat(self._path).st_size) <= self._offset:
                return []
            descriptor = os.open(self._path, os.O_RDONLY)
        except FileNotFoundError:
            return []
        try:
            unread = os.pread(descriptor, size - self._offset, self._offset)
        finally:
            os.close(descriptor)
        complete = unread[: unread.rfind(b"\n") + 1]
        self._offset += len(complete)
        records = []
        for line in complete.splitlines():
            try:
                records.append(json.loads(line.decode()))
            except ValueError:  # A worker that was killed can leave half a line.
                continue
        return records
