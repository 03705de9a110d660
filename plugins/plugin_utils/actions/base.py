"""What surrounds every module of the collection: its deadline, and failures as messages."""

from __future__ import annotations

import base64
import contextlib
import gc
import json
import time
from collections.abc import Callable, Iterator
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ...module_utils import named_call
from ...module_utils.deadline import UNDO_SECONDS, Deadline
from ...module_utils.entry import failure
from ...module_utils.errors import DeadlineExceeded, SlipwayError
from ..ansible_compat.connections import is_default, remote_folder
from ..ansible_compat.plays import id_of
from ..ansible_compat.templating import Templates, plain
from ..declarations import TASK_SECONDS
from ..run.deadlines import Allowance, Deadlines, Limits, own_waits
from ..run.run_state import RunState
from ..run.watchdog import watchdog
from ..settings import values
from ..settings.inventory import parse_variable
from . import host_code

Json = dict[str, Any]

# A host's clock may run slightly faster than the controller's.
SLACK_SECONDS = 2


class Action(ActionBase):
    """Runs its module as it is. Subclasses change `perform`, or `work` if they keep several deadlines."""

    seconds = TASK_SECONDS
    awaits = ""
    # A module keeps its own deadline and may then undo its work. Past this, its host has gone silent.
    grace: float = UNDO_SECONDS + 15
    # A variable that is not valid counts as unset, since the plan refuses it with all else that is wrong.
    precedes_plan = False
    deadline: Deadline

    def run(self, tmp: Any = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        self.variables = task_vars or {}
        self.templates = Templates(self._loader, self.variables)
        self.host = str(self.variables["inventory_hostname"])
        # The host that the task's connection leads to.
        self.target = str(plain(self._task.delegate_to) or self.host)
        self.check_mode = bool(self._task.check_mode)
        self.state = RunState.current()
        self.state.hold_temporary_files()
        # A worker is a fork of the controller: collecting what it has inherited would copy every page.
        gc.freeze()
        self._pipeline_by_default()
        # As a keyword of the play, it would be a template for every worker to compile.
        if environment := self.variables.get("_slipway_environment"):
            self._task.environment = [environment]
        return as_result(lambda: self.work(plain(dict(self._task.args))))

    def work(self, arguments: Json) -> Json:
        return self.within_deadline(self.perform, arguments)

    def perform(self, arguments: Json) -> Json:
        return self.call_module(str(self._task.resolved_action).rpartition(".")[2], arguments)

    def within_deadline(self, perform: Callable[[Json], Json], arguments: Json) -> Json:
        limit, allowance = self.allowance(arguments)
        task = {"host": self.host, "task": id_of(self._task)}
        self.state.note("task", **task, started=time.time(), limit=limit, awaiting=self.awaits)
        chosen = arguments.get("timeout") or arguments.get("patient") or self.setting("slipway_task_timeout")
        self.deadline = Deadline(allowance.seconds, patient=bool(chosen))
        try:
            if not allowance.seconds:
                raise DeadlineExceeded("The task was not started.")
            result = perform(arguments)
        except DeadlineExceeded as error:
            result = {"failed": True, **failure(error)}
        if result.get("deadline_exceeded") and self.deadline.remaining() > SLACK_SECONDS:
            spent = allowance.seconds - self.deadline.remaining()
            cause = f"Stopped after {spent:.0f} s by a fixed limit on one part of the task, not by {allowance.name}."
            result["msg"] = f"{cause} {result['msg']}"
        elif result.get("deadline_exceeded"):
            self.state.note("expired", **task, deadline=allowance.level, began=bool(allowance.seconds))
            result.update(msg=f"Stopped by {allowance.name}. {result['msg']}", deadline=allowance.level)
        return result

    def allowance(self, arguments: Json) -> tuple[float, Allowance]:
        """The task's own limit, and what the nearest deadline leaves of it."""
        seconds = (
            asked_seconds(arguments) or self.setting("slipway_task_timeout") or self.seconds + own_waits(arguments)
        )
        phase = self.variables.get("_slipway_task", {}).get("phase")
        return seconds, Deadlines(self.state, self.limits()).allowance(phase, seconds)

    def limits(self) -> Limits:
        return Limits(self.setting("slipway_deadline"), self.setting("slipway_phase_deadlines"))

    def call_module(self, module: str, arguments: Json) -> Json:
        """Run one of the modules for users on the host, with the time that is left."""
        return self._call(module, {**arguments, **self._time_left(module)})

    def call_function(self, function: Callable[..., Json], arguments: Json) -> Json:
        """Run a function of `module_utils` or of a module on the host, with the time that is left."""
        modes = {"check": self.check_mode, "diff": bool(self._task.diff)}
        request = {"function": named_call.name_of(function), "arguments": arguments, **modes}
        # A host that has kept no copy is not asked first: that would be a second login, or a second Job.
        lacked = bool(self.state.get("code/lacking", self.target))
        result = {} if lacked else self._send(request, {"digest": host_code.digest(self.state)})
        if lacked or result.get("answer") == "null":
            result = self._send(request, host_code.archive(self.state))
        if result.pop("lacks_code", lacked) != lacked:
            self.state.put(not lacked, "code/lacking", self.target)
        answer = json.loads(result.pop("answer", "{}"))
        return {**result, **self.with_warnings_shown(answer)}

    def with_warnings_shown(self, result: Json) -> Json:
        for warning in result.pop("warnings", []):
            self.warn(warning)
        return result

    def _send(self, request: Json, code: Json) -> Json:
        text = json.dumps({**request, **self._time_left("step")})
        # Ansible pastes the options into the module's source, and then replaces certain words in that.
        return self._call("step", {**code, "request": base64.b64encode(text.encode()).decode()})

    def _time_left(self, module: str) -> Json:
        self.deadline.check(f"about to run {module}")
        return {"timeout": self.deadline.remaining(), "patient": self.deadline.patient}

    def _call(self, module: str, options: Json) -> Json:
        with watchdog(self.deadline.remaining() + self.grace, "waiting for the host, which has gone silent"):
            result = self._execute_module(f"slipway.k8s.{module}", options, task_vars=self.variables)
        return dict(plain(result))

    def remote_folder(self) -> str:
        """A temporary one of the login user's. Ansible removes it after the task."""
        return remote_folder(self)

    @contextlib.contextmanager
    def bounded(self, doing: str) -> Iterator[None]:
        """For work on the controller that does not watch the deadline itself."""
        self.deadline.check(doing)
        with watchdog(self.deadline.remaining(), doing):
            yield

    def setting(self, name: str) -> Any:
        """A variable as this task sees it."""
        try:
            return parse_variable(name, self.templates.value(name))
        except (ValueError, AnsibleError) as error:
            if self.precedes_plan:
                return parse_variable(name, None)
            raise SlipwayError(f"{name} is not valid: {error}.") from None

    def say(self, text: str) -> None:
        self._display.display(text)

    def warn(self, text: str) -> None:
        self._display.warning(text)

    @property
    def connection_variables(self) -> Json:
        variables: Json = self.variables.get("ansible_delegated_vars", {}).get(self.target, self.variables)
        return variables

    def _pipeline_by_default(self) -> None:
        """It saves round trips, and keeps module arguments off the host's disk."""
        with contextlib.suppress(KeyError):
            if is_default(self._connection, "pipelining", self.connection_variables):
                self._connection.set_option("pipelining", True)


def asked_seconds(arguments: Json) -> float | None:
    try:
        return None if arguments.get("timeout") is None else values.duration(arguments["timeout"])
    except ValueError as error:
        raise SlipwayError(f"timeout is {arguments['timeout']!r}, but {error}.") from None


def as_result(work: Callable[[], Json]) -> Json:
    try:
        return work()
    except SlipwayError as error:
        return {"failed": True, **failure(error)}
    except OSError as error:
        return {"failed": True, "msg": f"On the controller: {error}"}


def connection_lost(error: BaseException) -> Json:
    return {"failed": True, "msg": f"The connection was lost: {error}"}


def required(result: Json) -> Json:
    """For a part of the work that the rest depends on."""
    if result.get("failed"):
        raise (DeadlineExceeded if result.get("deadline_exceeded") else SlipwayError)(message_of(result))
    return result


def message_of(result: Json) -> str:
    """Only what a failure says, never what the module printed: under `no_log` that may hold a key."""
    return str(result.get("msg") or "The module failed.")
