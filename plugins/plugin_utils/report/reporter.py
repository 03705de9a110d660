"""Keep a run's history, and decide when it is written and when it is told."""

from __future__ import annotations

import contextlib
import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from . import document, files, terminal
from .document import Json
from .history import History
from .journal import Journal
from .summary import summarise
from .verdicts import Outcome

_CHECKPOINT_SECONDS = 5.0
# Checkpoints of a large run are spaced out so that they take at most this share of its time.
_CHECKPOINT_SHARE = 0.02


@dataclass
class Settings:
    output_dir: str | None = None
    full: bool = False
    waiting_interval: float = 15.0
    # For a run that ends before its plan has named a folder. No checkpoint goes there, since the plan may name another.
    fallback_dir: str | None = None
    # The stdout callback has shown the failures and the times.
    brief: bool = False


class Reporter:
    """Used by Ansible's threads, the ticking thread and signal handlers.

    Nothing is printed under the lock: a signal handler may want it while the main thread holds the display's.
    """

    def __init__(
        self,
        history: History,
        journal: Journal,
        settings: Settings,
        say: Callable[[str], None],
        warn: Callable[[str], None],
    ) -> None:
        self.settings = settings
        self._history = history
        self._journal = journal
        self._say = say
        self._warn = warn
        self._lock = threading.RLock()
        self._conclusion: tuple[Json, Json] | None = None
        self._told = False
        self._warnings: list[str] = []
        self._unwritable: set[Path] = set()
        self._next_checkpoint = 0.0
        self._last_notice = 0.0

    @contextlib.contextmanager
    def history(self) -> Iterator[History]:
        """The history, up to date with the journal, for this thread alone."""
        with self._lock:
            for record in self._journal.news():
                self._history.absorb(record)
            yield self._history

    def resume(self) -> None:
        """One command can name several playbooks; they share a report."""
        with self._lock:
            self._conclusion, self._told = None, False

    def tick(self, now: float) -> None:
        with self.history() as history:
            if self._conclusion:
                return
            if now >= self._next_checkpoint and (folder := self._folder()):
                began = time.monotonic()
                self._write(document.build(history, now, Outcome.UNFINISHED), folder)
                self._next_checkpoint = now + max(_CHECKPOINT_SECONDS, (time.monotonic() - began) / _CHECKPOINT_SHARE)
            notice = self._waiting_notice(now)
        self._pass_on_warnings()
        if notice:
            self._say(notice)

    def artifact(self) -> Json:
        # Through JSON, because Ansible knows how to print only plain types.
        plain: Json = json.loads(json.dumps(self._conclude(None)[1]))
        return plain

    def close(self, cut: Outcome | None = None) -> None:
        """Write the report and print the summary. Only the first way in which a run ends counts."""
        report, summary = self._conclude(cut)
        if self._told:
            return
        self._told = True
        self._pass_on_warnings()
        if self.settings.full:
            self._say(terminal.full_text(report))
        self._say(terminal.summary_text(summary, self.settings.brief))

    def _conclude(self, cut: Outcome | None) -> tuple[Json, Json]:
        with self.history() as history:
            if self._conclusion is None:
                report = document.build(history, time.time(), cut)
                paths = self._write(report, self._folder(self.settings.fallback_dir))
                self._conclusion = report, summarise(report, paths)
            return self._conclusion

    def _folder(self, fallback: str | None = None) -> Path | None:
        name = self._history.output_dir or self.settings.output_dir or fallback
        return Path(os.path.abspath(os.path.expanduser(name))) if name else None

    def _write(self, report: Json, folder: Path | None) -> list[str]:
        try:
            return files.write(report, folder) if folder else []
        except OSError as error:
            if folder and folder not in self._unwritable:
                self._unwritable.add(folder)
                self._warnings.append(f"The report cannot be written to {folder}: {error.strerror}.")
            return []

    def _pass_on_warnings(self) -> None:
        with self._lock:
            warnings, self._warnings = self._warnings, []
        for warning in warnings:
            self._warn(warning)

    def _waiting_notice(self, now: float) -> str:
        interval = self.settings.waiting_interval
        if interval <= 0 or now - self._last_notice < interval:
            return ""
        slow = [
            task
            for task in self._history.running.values()
            # A pause speaks for itself, and may be reading the keyboard.
            if now - task.started >= interval and task.action.rpartition(".")[2] != "pause"
        ]
        if slow:
            self._last_notice = now
        return terminal.waiting_text(slow, now)
