"""A run's output on disk, which grows as the run goes on and at no moment holds a secret."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Iterable
from pathlib import Path

from .problems import without_secrets

LENGTH = 4_000_000
# Ansible writes each message at once, so after a pause this long no secret is half written.
QUIET_SECONDS = 0.5
_HEADING = re.compile(r"\n(?=(?:TASK|PLAY|RUNNING HANDLER) \[)")
_OPEN_KEY = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?!.*-----END )", re.DOTALL)


class Log:
    """Some secrets span lines, so only whole messages are masked and written."""

    def __init__(self, path: Path, secrets: Iterable[str]) -> None:
        self._path = path
        self._secrets = tuple(secrets)
        self._pending = ""
        self._heard_at = 0.0
        self._written = 0

    def add(self, text: str) -> None:
        """Call it also when there is nothing new."""
        now = time.monotonic()
        if text:
            self._pending, self._heard_at = self._pending + text, now
        # The rest waits for the end, where its last part is kept.
        if not self._pending or self._written > LENGTH // 2:
            return
        if now - self._heard_at >= QUIET_SECONDS:
            end = self._pending.rfind("\n") + 1
        else:
            start = len(self._pending) - len(text) - len("\nRUNNING HANDLER [")
            end = max((found.end() for found in _HEADING.finditer(self._pending, max(0, start))), default=0)
        if end and not _OPEN_KEY.search(self._pending, 0, end):
            self._write(self._pending[:end])
            self._pending = self._pending[end:]

    def close(self, otherwise: str) -> None:
        """`otherwise` stands in for the output of a playbook that has not started."""
        self._write(self._pending if self._pending or self._written else otherwise)
        self._pending = ""

    def _write(self, text: str) -> None:
        masked = without_secrets(text, self._secrets, LENGTH // 2)
        masked += text[len(text.rstrip("\n")) :] or "\n" * bool(masked)
        self._written += len(masked)
        # A full disk must not end a run in the middle of a step.
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._path.open("a", encoding="utf-8") as file:
                file.write(masked)
