"""What surrounds every module of the collection: its slice of the plan, its deadline, and the record of its outcome."""

from __future__ import annotations

import contextlib
import gc
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase

from ...module_utils.deadline import UNDO_SECONDS, Deadline
from ...module_utils.entry import failure
from ...module_utils.errors import DeadlineExceeded, SlipwayError
from ..run.deadlines import (
    LONGER_TASK_SECONDS,
    TASK_SECONDS,
    Allowance,
    Deadlines,
    Limits,
    is_asked_to_stop,
    own_allowance,
)
from ..run.progress import CLOSING_STEPS, DueStep, Progress
from ..run.run_state import RunState
from ..run.watchdog import watchdog
from ..settings import values
from ..settings.inventory import parse_variable
from .awaited import AWAITED

Json = dict[str, Any]

# A module keeps its own deadline and may then undo its work. Past this, its host has gone silent.
MODULE_GRACE_SECONDS = UNDO_SECONDS + 15
# A host's clock may run slightly faster than the controller's.
SLACK_SECONDS = 2


class Action(ActionBase):
    step: DueStep | None = None
    deadline: Deadline

    def perform(self, arguments: Json) -> Json:
        return self.call(self.module, arguments)

    def run(self, tmp: Any = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        self.variables = task_vars or {}
        self.host = str(self.variables["inventory_hostname"])
        self.module = str(self._task.resolved_action).rpartition(".")[2]
        self.state = RunState.current()
        self.state.hold_temporary_files()
        self.progress = Progress(self.state)
        # A worker is a fork of the controller: collecting what it has inherited would copy every page.
        gc.freeze()
        self._pipeline_by_default()
        try:
            result = self._within_deadline(self.take_step(dict(self._task.args)))
        except SlipwayError as error:
            result = {"failed": True, **failure(error)}
        except OSError as error:
            result = {"failed": True, "msg": f"On the controller: {error}"}
        except BaseException as error:
            lost = isinstance(error, AnsibleConnectionFailure)
            result = {"failed": True, "msg": f"The connection was lost: {error}" if lost else str(error)}
            if not (lost and self.step and self.step.best_effort):
                self.record(result)
                raise
        if self.step and self.step.best_effort and result.get("failed") and not _ends_run(result):
            result = self.tolerate(result)
        self.record(result)
        return result

    def take_step(self, given: Json) -> Json:
        """The task's arguments, with those that the plan has for it."""
        if name := given.get("from_plan"):
            self.step = self.begin(name)
        return {**(self.step.arguments if self.step else {}), **given}

    def begin(self, name: str) -> DueStep:
        step = self.progress.due(self.host, name)
        # Another host may have halted the run since this task's condition was true.
        if step is None:
            raise SlipwayError(f"The step {name} is not due: the run has halted, or no plan has asked for it.")
        self.state.note("began", host=self.host, step=name)
        return step

    def record(self, result: Json) -> None:
        if self.step is None:
            return
        if result.get("failed") or result.get("unreachable"):
            self.progress.fail(self.step, message_of(result), halts=_ends_run(result))
        else:
            self.progress.succeed(self.step)

    def awaited(self) -> str | None:
        return AWAITED.get(self.module)

    def tolerate(self, failed: Json) -> Json:
        """The result of a best-effort step that has failed."""
        return {"changed": False, "ignored_errors": [message_of(failed)], "hooks": failed.get("hooks", [])}

    def call(self, module: str, arguments: Json) -> Json:
        """Run a module of the collection on the host, with the time that is left."""
        self.deadline.check(f"about to run {module}")
        seconds = self.deadline.remaining()
        with watchdog(seconds + self.grace(), "waiting for the host, which has gone silent"):
            limits = {"timeout": seconds, "patient": self.deadline.patient}
            return dict(self._execute_module(**self._module_call(module, {**arguments, **limits})))

    def require(self, module: str, arguments: Json) -> Json:
        """Like `call`, for a part of the work that the rest depends on."""
        result = self.call(module, arguments)
        if result.get("failed"):
            raise (DeadlineExceeded if result.get("deadline_exceeded") else SlipwayError)(message_of(result))
        return result

    def remote_folder(self) -> str:
        """A temporary one of the login user's. Ansible removes it after the task."""
        return str(self._connection._shell.tmpdir or self._make_tmp_path())

    def fetch(self, module: str, arguments: Json, target: Path) -> Json:
        """Run a module that leaves a file at its option `handover`, and bring that file here."""
        handover = f"{self.remote_folder()}/handover"
        result = self.require(module, {**arguments, "handover": handover})
        target.parent.mkdir(parents=True, exist_ok=True)
        with self.bounded("fetching the archive"):
            self._connection.fetch_file(handover, str(target))
        return result

    def grace(self) -> float:
        return MODULE_GRACE_SECONDS

    def default_seconds(self, arguments: Json) -> float:
        return LONGER_TASK_SECONDS.get(self.module, TASK_SECONDS)

    @contextlib.contextmanager
    def bounded(self, doing: str) -> Iterator[None]:
        """For work on the controller that does not watch the deadline itself."""
        self.deadline.check(doing)
        with watchdog(self.deadline.remaining(), doing):
            yield

    def setting(self, name: str) -> Any:
        """A variable as this task sees it."""
        try:
            return parse_variable(name, self._templar.template(self.variables.get(name)))
        except (ValueError, AnsibleError) as error:
            if self.module in ("survey", "plan"):  # the plan refuses it, with all else that is wrong
                return parse_variable(name, None)
            raise SlipwayError(f"{name} is not valid: {error}.") from None

    def deadlines(self) -> Deadlines:
        if (planned := self.state.get("limits")) and self.step:
            return Deadlines(self.state, Limits(**planned))
        return Deadlines(self.state, Limits(self.setting("slipway_deadline"), self.setting("slipway_phase_deadlines")))

    def _module_call(self, module: str, arguments: Json) -> Json:
        return {"module_name": f"slipway.k8s.{module}", "module_args": arguments, "task_vars": self.variables}

    def _allowance(self, arguments: Json) -> tuple[float, Allowance]:
        try:
            asked = None if arguments.get("timeout") is None else values.duration(arguments["timeout"])
        except ValueError as error:
            raise SlipwayError(f"timeout is {arguments['timeout']!r}, but {error}.") from None
        if self.step and self.step.name in CLOSING_STEPS:
            return asked or UNDO_SECONDS, own_allowance(asked or UNDO_SECONDS)
        seconds = asked or self.setting("slipway_task_timeout") or self.default_seconds(arguments)
        phase = self._templar.template(self.variables.get("_slipway_phase"))
        return seconds, self.deadlines().allowance(phase, seconds)

    def _within_deadline(self, arguments: Json) -> Json:
        limit, allowance = self._allowance(arguments)
        task = {"host": self.host, "task": self._task._uuid}
        self.state.note("task", **task, started=time.time(), limit=limit, awaiting=self.awaited())
        chosen = arguments.get("timeout") or arguments.get("patient") or self.setting("slipway_task_timeout")
        self.deadline = Deadline(allowance.seconds, patient=bool(chosen))
        try:
            if not allowance.seconds:
                raise DeadlineExceeded("The task was not started.")
            if self.step and self.step.name not in CLOSING_STEPS and is_asked_to_stop():
                return {
                    "failed": True,
                    "msg": "The run was asked to stop, so this step was not started.",
                    "stopped": True,
                }
            self._renew_lease()
            result = self.perform(arguments)
        except DeadlineExceeded as error:
            result = {"failed": True, **failure(error)}
        if result.get("deadline_exceeded") and self.deadline.remaining() > SLACK_SECONDS:
            spent = allowance.seconds - self.deadline.remaining()
            cause = f"Stopped after {spent:.0f} s by a fixed limit on one part of the task, not by {allowance.name}."
            result["msg"] = f"{cause} {result['msg']}"
        elif result.get("deadline_exceeded"):
            self.state.note("expired", **task, deadline=allowance.level, began=bool(allowance.seconds))
            result.update(msg=f"Stopped by {allowance.name}. {result['msg']}", deadline=allowance.level)
        elif self.step and self.step.reasons and not result.get("failed"):
            result["reasons"] = self.step.reasons
            # In check mode nothing was delivered, so the module cannot see all that would change.
            result["changed"] = bool(result.get("changed") or self._task.check_mode)
        return result

    def _renew_lease(self) -> None:
        lease, target = self.state.get("lease"), str(self._task.delegate_to or self.host)
        if not (self.step and lease and target in lease["hosts"]) or self.module in ("lease", "cleanup"):
            return
        if time.monotonic() - lease["renewed"] > lease["arguments"]["seconds"] / 3:
            self.require("lease", lease["arguments"])
            self.state.put({**lease, "renewed": time.monotonic()}, "lease")

    def _pipeline_by_default(self) -> None:
        """It saves round trips, and keeps module arguments off the host's disk."""
        with contextlib.suppress(KeyError):
            if self._connection.get_option_and_origin("pipelining")[1] == "default":
                self._connection.set_option("pipelining", True)


def _ends_run(result: Json) -> bool:
    return result.get("deadline") in ("phase", "run") or "stopped" in result


def message_of(result: Json) -> str:
    """Only what a failure says, never what the module printed: under `no_log` that may hold a key."""
    return str(result.get("msg") or "The module failed.")
