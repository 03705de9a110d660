"""Takes a host through one task of the plan."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import itertools
import time

from ..module_utils.errors import SlipwayError
from ..plugin_utils.actions.base import Json, message_of
from ..plugin_utils.actions.carrier import Carrier
from ..plugin_utils.ansible_compat.plays import id_of
from ..plugin_utils.declarations import CLUSTER, Step, steps_in
from ..plugin_utils.handlers import maintaining
from ..plugin_utils.operations import OPERATIONS
from ..plugin_utils.report.details import details_of
from ..plugin_utils.run.progress import DueStep
from ..plugin_utils.run.rounds import Rounds
from ..plugin_utils.run.task_files import TaskFiles

# Ansible loads this file before it forks a worker for each step on the API, which then need not load it.
# The plan says if it is needed and missing.
with contextlib.suppress(ImportError):
    importlib.import_module("urllib3")

LISTS = ("changes", "reasons", "diff", "hooks", "ignored_errors")


class ActionModule(Carrier):
    def work(self, arguments: Json) -> Json:
        if "leaves_file" in arguments:
            return maintaining.leave_file(self, has_failed="failure" in arguments)
        rounds, number = Rounds(self.state), self.variables["_slipway_task"]["number"]
        self.precedes_plan = OPERATIONS[self.variables["_slipway_operation"]].diagnoses
        TaskFiles(self.state).note_losses(before=number)
        steps = self._due(rounds.task(number))
        if "failure" in arguments:
            # Ansible may have failed the task before this plugin had it.
            if steps and not rounds.has_left(self.host, number):
                self.progress.fail(steps[0][1], str(arguments["failure"]))
            rounds.leave(self.host, number)
            return {"changed": False}
        try:
            with contextlib.ExitStack() as self.until_task_ends:
                return self._take_all(rounds, number, steps) if steps else {"skipped": True, "changed": False}
        finally:
            rounds.leave(self.host, number)

    def _due(self, task: Json) -> list[tuple[Step, DueStep]]:
        operation = OPERATIONS[self.variables["_slipway_operation"]]
        declared = {(step.name, step.title): step for step in steps_in(*operation.order)}
        owner, own = CLUSTER if task["of_cluster"] else self.host, task["work"].get(self.host, ())
        return [
            (dataclasses.replace(declared[name, title], given=given, phase=phase), due)
            for name, title, given, phase in task["steps"]
            if name in own and (due := self.progress.due(owner, name))
        ]

    def _take_all(self, rounds: Rounds, number: int, steps: list[tuple[Step, DueStep]]) -> Json:
        try:
            rounds.check_order(number)
        except SlipwayError as error:
            self.progress.fail(steps[0][1], str(error), halts=True)
            raise
        if len(rounds.task(number)["steps"]) == 1:
            self._note("step", title=steps[0][0].title, started=time.time())
            return self.take(steps)
        # The operator's limit is for one call, and must not have to cover many steps.
        may_share = not self.setting("slipway_task_timeout")
        runs = itertools.groupby(steps, lambda pair: (may_share and pair[0].is_component and pair[0].phase) or object())
        calls = [list(run) for _key, run in runs]
        total: Json = {}
        for call in calls:
            # This host may have failed since the last step, or another may have halted the run.
            if total and not self.progress.due(call[0][1].owner, call[0][1].name):
                continue
            try:
                total = _sum(total, self._take_part(call))
            except BaseException:
                # The task ends here, and nothing may overtake the cluster's steps that are left in it.
                if call[0][1].owner == CLUSTER and call is not calls[-1]:
                    self.progress.halt()
                raise
        return total

    def _take_part(self, steps: list[tuple[Step, DueStep]]) -> Json:
        """The report has an entry for each."""
        title, phase = "; ".join(step.title for step, _due in steps), steps[0][0].phase
        self.variables = {**self.variables, "_slipway_task": {**self.variables["_slipway_task"], "phase": phase}}
        self._display.v(f"STEP [{title}] on {self.host}")
        self._note("step", title=title, phase=phase, started=time.time())
        result = self.take(steps)
        cause, is_hidden = next(filter(result.get, ("unreachable", "failed")), None), self._task.no_log
        outcome = {
            "cause": cause,
            "changed": bool(result.get("changed")),
            "delegate": None if is_hidden or self.target == self.host else self.target,
            "details": {"hidden": True} if is_hidden else details_of(result, failed=bool(cause)),
        }
        self._note("step_end", ended=time.time(), starts=self.starts, **outcome)
        return result

    def _note(self, kind: str, **fields: object) -> None:
        self.state.note(kind, host=self.host, task=id_of(self._task), **fields)


def _sum(total: Json, result: Json) -> Json:
    """The cluster goes on after a failure that its later steps can do without, and the task still fails."""
    both = {**total, **result, "changed": bool(total.get("changed") or result.get("changed"))}
    both.update({name: [*total[name], *result.get(name, ())] for name in LISTS if name in total})
    failures = [message_of(each) for each in (total, result) if each.get("failed")]
    return {**both, "failed": True, "msg": "\n".join(failures)} if failures else both
