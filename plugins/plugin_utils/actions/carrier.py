"""Carrying one step of the plan to its host or to the API, and recording its outcome. Handlers get one as `run`."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType

from ansible.errors import AnsibleConnectionFailure
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ...module_utils import named_call
from ...module_utils.deadline import UNDO_SECONDS
from ...module_utils.entry import COMMON_OPTIONS, Call
from ...module_utils.errors import SlipwayError
from ...module_utils.kube.nodes import tokens
from ...module_utils.tasks import components, lease
from ..declarations import API, Step
from ..pki.sealed import Sealed
from ..run.controller_process import is_orphan
from ..run.deadlines import Allowance, Limits, is_asked_to_stop, own_allowance
from ..run.progress import DueStep, Progress
from .base import Action, Json, as_result, asked_seconds, connection_lost, message_of, required


class Carrier(Action):
    step: Step
    due: DueStep
    # Further components that go to the host in the same call.
    _along: list[tuple[Step, DueStep]]
    # The title of each component of the call and when it began, if the host has told their times apart.
    starts: list[tuple[str, float]]
    # For what one step begins and a later one of its task may never come to end.
    until_task_ends: ExitStack

    @property
    def progress(self) -> Progress:
        return Progress(self.state)

    @property
    def sealed(self) -> Sealed:
        return Sealed(self.state)

    def take(self, steps: list[tuple[Step, DueStep]]) -> Json:
        """One step, or several components."""
        (self.step, self.due), *self._along = steps
        self.seconds = sum(step.seconds for step, _due in steps)
        self.awaits = ", then ".join(step.awaits for step, _due in steps if step.awaits)
        self.grace = Action.grace
        self._started, self.starts = time.time(), []
        self._begin(self.due)
        try:
            result = as_result(lambda: self.within_deadline(self._perform, {**self.due.arguments, **self.step.given}))
        except BaseException as error:
            lost = isinstance(error, AnsibleConnectionFailure)
            result = connection_lost(error) if lost else {"failed": True, "msg": str(error)}
            if not (lost and self.due.best_effort):
                self._record(result)
                raise
        if (reasons := [reason for _step, due in steps for reason in due.reasons]) and not result.get("failed"):
            # In check mode nothing was delivered, so the module cannot see all that would change.
            result.update(reasons=reasons, changed=bool(result.get("changed") or self.check_mode))
        if self.due.best_effort and result.get("failed") and not _ends_run(result):
            result = {"changed": False, "ignored_errors": [message_of(result)], "hooks": result.get("hooks", [])}
        self._record(result)
        return result

    def call(self, arguments: Json) -> Json:
        """Does what the step declares, where it is to be done."""
        does = self.step.does
        assert does is not None
        if self.step.is_component:
            steps = [(self.step, self.due, arguments), *((s, d, {**d.arguments, **s.given}) for s, d in self._along)]
            kinds = [
                {"kind": named_call.name_of(s.does), "owns": d.owns, "arguments": {**own, "needs_proof": s.needs_proof}}
                for s, d, own in steps
            ]
            result = self.call_function(components.keep, {"steps": kinds})
            self._find_starts(result.pop("step_seconds", []))
            return result
        return self._call_by(self.state.get("api") if self.step.on == API else {}, does, arguments)

    def _call_by(self, access: Json | None, does: ModuleType | Callable[..., Json], arguments: Json) -> Json:
        """`access` is the way to the API, and empty for work on the host."""
        if access is None:
            raise SlipwayError("No way to the API was found.")
        if access.get("skipped"):
            return {"changed": False}
        arguments = {**arguments, **{name: access[name] for name in ("kubeconfig", "server") if access}}
        if isinstance(does, ModuleType):
            does, arguments = does.work, _as_options(does, arguments)
        else:
            arguments["needs_proof"] = self.step.needs_proof
        if not access.get("on_controller"):
            return self.call_function(does, arguments)
        call = Call({}, self.check_mode, self._task.diff, self.deadline)
        return self.with_warnings_shown(
            does(named_call.with_arguments(call, {**arguments, "login": access.get("login")}))
        )

    def require(self, arguments: Json) -> Json:
        return required(self.call(arguments))

    def upload(self, source: Path, name: str) -> str:
        """Returns its path on the host."""
        path = f"{self.remote_folder()}/{name}"
        with self.bounded("sending the archive"):
            self._transfer_file(str(source), path)
        return path

    def fetch(self, arguments: Json, target: Path) -> Json:
        """For work that leaves a file at its argument `handover`, unless it has not `found` one."""
        handover = f"{self.remote_folder()}/handover"
        result = self.require({**arguments, "handover": handover})
        if result.get("found", True):
            target.parent.mkdir(parents=True, exist_ok=True)
            with self.bounded("fetching the archive"):
                self._connection.fetch_file(handover, str(target))
        return result

    def allowance(self, arguments: Json) -> tuple[float, Allowance]:
        if not self.due.closing:
            return super().allowance(arguments)
        seconds = asked_seconds(arguments) or UNDO_SECONDS
        return seconds, own_allowance(seconds)

    def limits(self) -> Limits:
        return Limits(**self.state.get("limits"))

    def _perform(self, arguments: Json) -> Json:
        if self.step.secret and not self._task.no_log:
            raise SlipwayError("This step handles keys, so its task needs `no_log: true`.")
        # Closing steps too, since the next run may already have the lease.
        if is_orphan():
            return {"failed": True, "msg": "The run was killed, so this step was not started.", "stopped": True}
        if not self.due.closing and is_asked_to_stop():
            return {"failed": True, "msg": "The run was asked to stop, so this step was not started.", "stopped": True}
        self._renew_lease()
        self._renew_token()
        return self.step.handler(self, arguments) if self.step.handler else self.call(arguments)

    def _renew_lease(self) -> None:
        held = self.state.get("lease")
        is_holder = self.step.renews_lease and held and self.target in held["hosts"]
        if is_holder and time.monotonic() - held["renewed"] > held["arguments"]["seconds"] / 3:
            required(self.call_function(lease.keep, held["arguments"]))
            self.state.put({**held, "renewed": time.monotonic()}, "lease")

    def _renew_token(self) -> None:
        """A kubelet finds half of its life left, however long the host has waited. One that has expired comes back."""
        needs_it = self.step.needs_token or any(step.needs_token for step, _due in self._along)
        token = self.state.get("token") if needs_it else None
        if token and self.host in token["hosts"] and time.time() - token["made"] > token["ttl"] / 2:
            arguments = {"token": self.sealed.get("bootstrap_token"), "ttl": token["ttl"]}
            self._call_by(self.state.get("api"), tokens.reconcile_token, arguments)

    def _begin(self, due: DueStep) -> None:
        self.progress.begin(due)
        self.state.note("began", host=self.host, step=due.name)

    def _find_starts(self, seconds: list[float]) -> None:
        """Counted back from the answer, so the first component bears the cost of the call, as any step does."""
        if self._along and seconds:
            now, along = time.time(), self._along[: len(seconds) - 1]
            later = [(step.title, now - sum(seconds[at:])) for at, (step, _due) in enumerate(along, 1)]
            self.starts = [(self.step.title, self._started), *later]

    def _record(self, result: Json) -> None:
        steps = [self.due, *(due for _step, due in self._along)]
        done = result.pop("steps_done", 0) if result.get("failed") or result.get("unreachable") else len(steps)
        for due in steps[1 : done + 1]:
            self._begin(due)
        for due in steps[:done]:
            self.progress.succeed(due)
        if done < len(steps):
            self.progress.fail(steps[done], message_of(result), halts=_ends_run(result))


def _as_options(module: ModuleType, arguments: Json) -> Json:
    """As a module for users gets them: checked, and with its defaults."""
    checked = ArgumentSpecValidator({**COMMON_OPTIONS, **module.OPTIONS}).validate({**arguments, "from_plan": True})
    if checked.error_messages:
        raise SlipwayError("; ".join(checked.error_messages))
    return dict(checked.validated_parameters)


def _ends_run(result: Json) -> bool:
    return result.get("deadline") in ("phase", "run") or "stopped" in result
