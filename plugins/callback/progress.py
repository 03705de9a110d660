# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A line for each step."""

from __future__ import annotations

DOCUMENTATION = r"""
name: progress
type: stdout
short_description: A line for each step, with its hosts, its changes and its time
author: The Slipway maintainers (!UNKNOWN)
description:
  - On a terminal, the line of the running step is drawn anew in place. In a log, each line is printed once.
  - Failures, warnings, diffs and the output of M(ansible.builtin.debug) are printed in full, as plain text.
"""

EXAMPLES = r"""
# export ANSIBLE_STDOUT_CALLBACK=slipway.k8s.progress
"""

import sys
import textwrap
import time
from typing import Any

from ansible import constants
from ansible.plugins.callback import CallbackBase

from ..plugin_utils.ansible_compat.results import Ended
from ..plugin_utils.report import lifetime
from ..plugin_utils.report.details import details_of
from ..plugin_utils.report.recorder import is_scaffolding, title_of
from ..plugin_utils.report.status_line import StatusLine
from ..plugin_utils.report.step_line import StepLine
from ..plugin_utils.report.summary import message_of
from ..plugin_utils.report.text import printable
from ..plugin_utils.settings.inventory import listing

COLOURS = {"ok": constants.COLOR_OK, "changed": constants.COLOR_CHANGED, "failed": constants.COLOR_ERROR}


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "slipway.k8s.progress"

    def __init__(self) -> None:
        super().__init__()
        self._line: StepLine | None = None
        self._ended = 0.0
        # What a step has to say comes below its line, with the hosts that say the same together.
        self._remarks: dict[tuple[str, str], list[str]] = {}
        self._status = StatusLine() if sys.stdout.isatty() else None
        if self._status:
            lifetime.keep_ticking(self._redraw)

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool = False) -> None:
        about, title = task.get_vars().get("_slipway_task", {}), title_of(task)
        if not is_scaffolding(task) and not (self._line and self._line.title == title):
            self._finish()
            self._line = StepLine(about.get("phase", ""), title, time.monotonic(), about.get("total", 0))

    v2_playbook_on_handler_task_start = v2_playbook_on_task_start

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        if self._line and not is_scaffolding(task):
            self._line.running.add(host.name)
            self._redraw()

    def v2_runner_on_ok(self, result: Any) -> None:
        ended = Ended.of(result)
        if (line := self._end(ended)) and not is_scaffolding(ended.task):
            line.done.add(ended.host.name)
            line.changed.update([ended.host.name] if ended.changed else [])
            if str(ended.task.action).rpartition(".")[2] == "debug":
                self._remark("says", ended, str(ended.result.get("msg") or self._dump_results(ended.result)))
            for error in ended.result.get("ignored_errors", ()):
                self._remark("ignored", ended, error)

    def v2_runner_on_skipped(self, result: Any) -> None:
        self._end(Ended.of(result))

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._fail("ignored" if ignore_errors else "failed", Ended.of(result))

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._fail("unreachable", Ended.of(result))

    def v2_on_file_diff(self, result: Any) -> None:
        ended = Ended.of(result)
        for part in ended.result.get("results", ()) if ended.task.loop else [ended.result]:
            if part.get("changed") and (diff := self._get_diff(part.get("diff") or [])):
                self._display.display(f"{ended.host.name}:\n{diff}")

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self._finish()
        if failed := {*stats.failures, *stats.dark}:
            self._display.display(f"Failed hosts: {listing(failed, 100)}", color=constants.COLOR_ERROR)

    def _fail(self, word: str, result: Ended) -> None:
        self._line = self._line or StepLine("", title_of(result.task), time.monotonic())
        self._end(result)
        (self._line.done if word == "ignored" else self._line.failed).add(result.host.name)
        self._remark(word, result, message_of(details_of(result.result, failed=True)))

    def _end(self, result: Ended) -> StepLine | None:
        self._handle_warnings(result.result)
        if self._line and not is_scaffolding(result.task):
            self._line.running.discard(result.host.name)
            self._ended = time.monotonic()
        return self._line

    def _remark(self, word: str, result: Ended, text: str) -> None:
        self._remarks.setdefault((word, text), []).append(result.host.name)

    def _redraw(self) -> None:
        if self._status and (line := self._line) and line.running:
            self._status.show(printable(line.text(time.monotonic())))

    def _finish(self) -> None:
        line, self._line = self._line, None
        if line and (line.done or line.failed):
            self._display.display(printable(line.text(self._ended)), color=COLOURS.get(line.outcome))
        for (word, text), hosts in self._remarks.items():
            remark = textwrap.indent(printable(f"{listing(hosts)} {word}: {text}"), "  ")
            self._display.display(remark, color=None if word in ("says", "ignored") else constants.COLOR_ERROR)
        self._remarks.clear()
