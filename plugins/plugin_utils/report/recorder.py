"""Translate Ansible's plays, tasks and results into history."""

from __future__ import annotations

import contextlib
import time
from typing import Any

from ansible.errors import AnsibleError
from ansible.module_utils.parsing.convert_bool import boolean

from ..ansible_compat.engine import Engine
from ..ansible_compat.plays import id_of
from ..ansible_compat.results import Ended
from ..ansible_compat.templating import Templates
from ..settings.inventory import default_output_dir, parse_variable
from .details import SHORT_TEXT, details_of
from .history import Budget, Cause, Handling, History, Task
from .reporter import Reporter
from .text import clean

STEP, INTERNAL_ROLE = "slipway.k8s.step", "slipway.k8s.internal : "


class Recorder:
    def __init__(self, reporter: Reporter, engine: Engine) -> None:
        self._reporter = reporter
        self._engine = engine
        self._play: Any = None
        self._phase: str | None = None

    def play_started(self, play: Any) -> None:
        self._play, self._phase = play, None
        with self._reporter.history() as history:
            history.current_phase = None
            history.plays += 1

    def task_started(self, host: Any, task: Any) -> None:
        if task.action == STEP and task.args.keys() >= {"leaves_file", "failure"}:
            # Slipway has rescued the operator's task only so that the run can end in good order.
            with self._reporter.history() as history:
                history.take_back_rescue(host.name)
        if is_scaffolding(task):
            return
        phase = self._phase_for(host, task)
        with self._reporter.history() as history:
            _start(history, phase, host, task)

    def item_ended(self, result: Ended, *, failed: bool) -> None:
        with self._reporter.history() as history:
            if task := history.running.get((result.host.name, id_of(result.task))):
                task.worked |= not failed
                if failed:
                    _note_timeout(task, result)

    def task_ended(self, result: Ended, cause: Cause | None = None, *, skipped: bool = False) -> None:
        if is_scaffolding(result.task) and not cause:
            return
        now, host, task_id = time.time(), result.host.name, id_of(result.task)
        phase = self._phase_for(result.host, result.task)
        details = {} if skipped else details_of(result.result, failed=cause is not None)
        with self._reporter.history() as history:
            if (host, task_id) not in history.running:
                # Skipped meta tasks, and includes whose file is wrong, end without having started.
                _start(history, phase, result.host, result.task)
            # Each of its steps has told its own outcome, and this result is their sum.
            is_told = history.running[host, task_id].ended is not None
            task = history.finish(host, task_id, now)
            if is_told:
                return
            task.skipped, task.changed, task.details = skipped, result.changed, details
            task.delegate = None if skipped or details.get("hidden") else _delegate(result)
            if task.budget.limit is None and isinstance(result.task.timeout, int) and result.task.timeout > 0:
                task.budget = Budget(task.started, result.task.timeout)
            if cause:
                # A step's failure is rescued only so that the run can end in good order.
                handling = self._handling(host)
                task.cause, task.handling = cause, None if task.action == STEP else handling
                _note_timeout(task, result)

    def _handling(self, host: str) -> Handling | None:
        if self._engine.just_counted("rescued", host):
            return "rescued"
        return "ignored" if self._engine.just_counted("ignored", host) else None

    def _phase_for(self, host: Any, task: Any) -> str:
        if self._phase is None:
            # Not at the start of the play: inventory variables can be read only for a host.
            variables = self._play.get_variable_manager().get_vars(play=self._play, host=host)
            templates = Templates(self._play.get_loader(), variables)
            settings = self._reporter.settings
            if not settings.output_dir and (folder := _value(templates, "slipway_output_dir")):
                settings.output_dir = str(folder)
            if _value(templates, "_slipway_operation"):
                with contextlib.suppress(ValueError):
                    name = parse_variable("slipway_cluster_name", _value(templates, "slipway_cluster_name"))
                    settings.fallback_dir = default_output_dir(name)
            settings.full |= boolean(_value(templates, "slipway_history_full"), strict=False)
            self._phase = clean(self._play.get_name(), SHORT_TEXT)
        return str(task.get_vars().get("_slipway_task", {}).get("phase") or self._phase)


def is_scaffolding(task: Any) -> bool:
    """It only brings the plan's tasks to Ansible, or notes what one of them has already reported."""
    is_note = task.action == STEP and "failure" in task.args
    return is_note or (str(task.action).endswith(".include_tasks") and task.get_name().startswith(INTERNAL_ROLE))


def title_of(task: Any) -> str:
    return clean(task.get_name().removeprefix(INTERNAL_ROLE), SHORT_TEXT)


def _start(history: History, phase: str, host: Any, task: Any) -> None:
    history.enter_phase(phase)
    history.start(id_of(task), Task(host.name, title_of(task), str(task.action), time.time()))


def _delegate(result: Ended) -> str | None:
    delegate = clean(result.task.delegate_to, SHORT_TEXT)
    # A loop leaves the template as it is, since each item can go to another host.
    return None if delegate in ("", result.host.name) or "{" in delegate else delegate


def _note_timeout(task: Task, result: Ended) -> None:
    if result.timed_out:
        task.stopped_by, task.worked = task.stopped_by or "task", True


def _value(templates: Templates, name: str) -> Any:
    try:
        return templates.value(name)
    except AnsibleError:  # It may use facts that a later play has.
        return None
