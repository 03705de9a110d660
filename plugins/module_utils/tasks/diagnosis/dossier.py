"""What one host hands over. Nothing enters it unscrubbed, and whatever cannot be had is noted."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Callable, Iterable
from typing import Any

from ...deadline import Deadline
from .scrubbing import Known, scrub

# For one command or request, and for a file.
SECONDS = 10
FILE_BYTES = 512 << 10
# For all files of a host.
TOTAL_BYTES = 8 << 20


class Dossier:
    def __init__(self, deadline: Deadline, secrets: Iterable[str], names: Iterable[str] = ()) -> None:
        self.known = Known(secrets, names)
        self._deadline = deadline
        self._files: dict[str, str] = {}
        self._gaps: list[str] = []
        self._findings: list[str] = []

    def seconds(self) -> float:
        """For the next question."""
        left = self._deadline.remaining()
        if not left:
            raise TimeoutError("the time for this host was up")
        return max(left / 6 if self._deadline.patient else 0, min(left, SECONDS))

    def add(self, name: str, look: Callable[[], str]) -> None:
        try:
            text = scrub(look(), self.known)
        except Exception as error:  # on a broken host anything can fail, and the rest is still wanted
            self.miss(name, error)
            return
        room = min(FILE_BYTES, TOTAL_BYTES - sum(map(len, self._files.values())))
        if len(text) > room:
            self.miss(name, f"only its first {max(room, 0) >> 10} KiB are here")
            text = text[: max(room, 0)].rpartition("\n")[0]
        if text.strip():
            self._files[name] = text.rstrip() + "\n"

    def miss(self, name: str, reason: object) -> None:
        self._gaps.append(scrub(f"{name}: {reason}", self.known).partition("\n")[0][:500])

    def find(self, finding: str) -> None:
        self._findings.append(scrub(finding, self.known))

    def result(self) -> dict[str, Any]:
        gaps = {"not-collected.txt": "\n".join(self._gaps) + "\n"} if self._gaps else {}
        packed = base64.b64encode(zlib.compress(json.dumps({**self._files, **gaps}).encode())).decode()
        return {"changed": False, "packed": packed, "findings": self._findings}


def unpacked(packed: str) -> dict[str, str]:
    """File name -> text. JSON takes up to twelve bytes for a character."""
    files = json.loads(zlib.decompressobj().decompress(base64.b64decode(packed), 13 * TOTAL_BYTES))
    return {str(name): str(text) for name, text in files.items()}
