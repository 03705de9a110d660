# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Record every task on every host, and report on the run."""

from __future__ import annotations

DOCUMENTATION = r"""
name: history
type: aggregate
short_description: Time and outcome of every task on every host
version_added: 0.1.0
author: The Slipway maintainers (!UNKNOWN)
description:
  - Prints a summary at the end of a run, and during long tasks what is being awaited.
  - Writes C(report.json) and C(report.html), also when the run fails or is interrupted.
  - Keeps the reports of the last 20 runs in the folder C(reports).
  - Under ansible-runner and AWX, publishes the summary as the job artifact C(slipway).
requirements:
  - Slipway's playbooks load it by themselves. For others, add C(slipway.k8s.history) to C(callbacks_enabled).
options:
  output_dir:
    description:
      - Folder for the reports of playbooks other than Slipway's, which use their own output folder.
      - If unset, the variable C(slipway_output_dir) names it. Without either, no files are written.
    type: str
    env:
      - name: SLIPWAY_HISTORY_OUTPUT_DIR
    ini:
      - section: callback_slipway_history
        key: output_dir
  full:
    description:
      - Also print each host's tasks. The variable C(slipway_history_full) asks for the same.
    type: bool
    default: false
    env:
      - name: SLIPWAY_HISTORY_FULL
    ini:
      - section: callback_slipway_history
        key: full
  waiting_interval:
    description:
      - Seconds between notices about tasks that are still running. V(0) turns them off.
    type: float
    default: 15
    env:
      - name: SLIPWAY_HISTORY_WAITING_INTERVAL
    ini:
      - section: callback_slipway_history
        key: waiting_interval
"""

EXAMPLES = r"""
# In ansible.cfg, for your own playbooks:
#
#   [defaults]
#   callbacks_enabled = slipway.k8s.history
#
#   [callback_slipway_history]
#   output_dir = reports
"""

import contextlib
import os
import sys
import time
from typing import Any

from ansible import context
from ansible.plugins.callback import CallbackBase
from ansible_collections.slipway.k8s.plugins.plugin_utils.ansible_compat.engine import Engine, end_workers
from ansible_collections.slipway.k8s.plugins.plugin_utils.ansible_compat.plays import file_of
from ansible_collections.slipway.k8s.plugins.plugin_utils.ansible_compat.results import Ended
from ansible_collections.slipway.k8s.plugins.plugin_utils.report import lifetime
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.history import History
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.journal import Journal
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.recorder import Recorder
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.reporter import Reporter, Settings
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.verdicts import Outcome

# Absolute, because the link in playbooks/callback_plugins loads this file outside the collection's package.
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.partial_runs import UNCONCLUDED
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.run_state import RunState


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "slipway.k8s.history"
    CALLBACK_NEEDS_ENABLED = False

    _engine: Engine
    _reporter: Reporter
    _recorder: Recorder

    def v2_playbook_on_start(self, playbook: Any) -> None:
        if hasattr(self, "_reporter"):
            self._reporter.resume()
            return
        engine = Engine.calling()
        if engine is None:
            self._display.warning(f"{self.CALLBACK_NAME} does not work with this version of ansible-core.")
        self.disabled = engine is None or not engine.is_first_copy(self)
        if engine and not self.disabled:
            self._begin(engine, os.path.basename(file_of(playbook)))

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._recorder.play_started(play)

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        self._recorder.task_started(host, task)

    def v2_runner_item_on_ok(self, result: Any) -> None:
        self._recorder.item_ended(Ended.of(result), failed=False)

    def v2_runner_item_on_failed(self, result: Any) -> None:
        self._recorder.item_ended(Ended.of(result), failed=True)

    def v2_runner_on_ok(self, result: Any) -> None:
        self._recorder.task_ended(Ended.of(result))

    def v2_runner_on_skipped(self, result: Any) -> None:
        self._recorder.task_ended(Ended.of(result), skipped=True)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._recorder.task_ended(Ended.of(result), "failed")

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._recorder.task_ended(Ended.of(result), "unreachable")

    def v2_playbook_on_stats(self, stats: Any) -> None:
        # Ansible can drop a play's hosts without counting a failure, and then exits with 0.
        if RunState.current().get(UNCONCLUDED) and not (stats.failures or stats.dark):
            self._reporter.close(Outcome.FAILED)
            sys.exit("ERROR: Ansible ended the run before its last step, so its plan may not have been done.")
        self._reporter.close()

    def _begin(self, engine: Engine, playbook: str) -> None:
        options = {name: self.get_option(name) for name in ("output_dir", "full", "waiting_interval")}
        reporter = Reporter(
            History(time.time(), playbook, check_mode=bool(context.CLIARGS.get("check"))),
            Journal(RunState.current().path("journal")),
            Settings(**options, brief=engine.shows_progress),
            say=self._say,
            warn=self._display.warning,
        )
        self._engine, self._reporter, self._recorder = engine, reporter, Recorder(reporter, engine)
        engine.publish_artifact("slipway", reporter.artifact, self._display.warning)
        lifetime.on_interrupt(end_workers)
        lifetime.on_interrupt(lambda: reporter.close(Outcome.INTERRUPTED))
        # Without a recap or a signal, Ansible has given up on an error of its own.
        lifetime.on_exit(lambda: reporter.close(Outcome.FAILED))
        lifetime.keep_ticking(lambda: reporter.tick(time.time()))

    def _say(self, text: str) -> None:
        if stream := self._engine.stream_for_people():
            self._display.display(text, stderr=stream is sys.stderr)
            with contextlib.suppress(BrokenPipeError):
                stream.flush()
