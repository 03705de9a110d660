"""Ansible's main process, as a callback needs it."""

from __future__ import annotations

import inspect
import multiprocessing
import os
import sys
import traceback
from collections import Counter
from collections.abc import Callable
from typing import Any, TextIO

from .version import BEFORE_2_19

_FOR_PEOPLE = {
    "default",
    "minimal",
    "oneline",
    "debug",
    "yaml",
    "unixy",
    "dense",
    "counter_enabled",
    "selective",
    "progress",
}


def end_workers() -> None:
    """For a run that is told to end. Before 2.19 they would outlive it, and go on with their steps."""
    if BEFORE_2_19:
        for worker in multiprocessing.active_children():
            worker.terminate()


class Engine:
    """The task queue manager, behind the callbacks' interface.

    Callbacks are not told whether a failure was rescued, which other callbacks are loaded, or how to be heard before
    the one that hands artifacts to AWX.
    """

    def __init__(self, manager: Any) -> None:
        self._stats = manager._stats
        self._callbacks = manager._callback_plugins
        self._stdout = manager._stdout_callback if BEFORE_2_19 else self._callbacks[0]
        self._under_runner = _name(self._stdout) == "awx_display"
        self._seen: Counter[tuple[str, str]] = Counter()

    @classmethod
    def calling(cls) -> Engine | None:
        """The engine that is dispatching the current event, unless Ansible has changed beyond recognition."""
        for frame, _line in traceback.walk_stack(inspect.currentframe()):
            manager = frame.f_locals.get("self")
            if hasattr(manager, "_callback_plugins") and hasattr(manager, "_stats"):
                return cls(manager)
        return None

    def is_first_copy(self, callback: Any) -> bool:
        """A callback that is found beside the playbook and enabled by name as well is loaded twice."""
        return next(other for other in self._callbacks if _name(other) == _name(callback)) is callback

    def just_counted(self, statistic: str, host: str) -> bool:
        """Whether the recap's count has risen since the last call. Ansible counts just before it calls back."""
        before, self._seen[statistic, host] = self._seen[statistic, host], getattr(self._stats, statistic).get(host, 0)
        return self._seen[statistic, host] > before

    @property
    def shows_progress(self) -> bool:
        return _name(self._stdout) == "slipway.k8s.progress"

    def stream_for_people(self) -> TextIO | None:
        """Where text does not spoil the output of a stdout callback that is meant for programs."""
        if self._under_runner:
            # ansible-runner merges the two streams.
            wrapped = os.environ.get("ORIGINAL_STDOUT_CALLBACK") or "default"
            return None if "json" in wrapped else sys.stdout
        return sys.stdout if _name(self._stdout).rpartition(".")[2] in _FOR_PEOPLE else sys.stderr

    def publish_artifact(self, key: str, value: Callable[[], dict[str, Any]], warn: Callable[[str], None]) -> None:
        """ansible-runner takes the artifacts in its own recap event, which comes before any other callback's."""
        if not self._under_runner:
            return
        recap = self._stdout.v2_playbook_on_stats

        def recap_with_artifact(stats: Any) -> None:
            try:
                stats.set_custom_stats(key, value())
            except Exception as error:  # AWX needs the recap more than it needs the artifact.
                warn(f"The job artifact {key} is missing: {error!r}")
            recap(stats)

        self._stdout.v2_playbook_on_stats = recap_with_artifact


def _name(callback: Any) -> str:
    return str(getattr(callback, "CALLBACK_NAME", ""))
