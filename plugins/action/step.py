"""Takes a host through one task of the plan."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import itertools

from ..module_utils.errors import SlipwayError
from ..plugin_utils.actions.base import Json
from ..plugin_utils.actions.carrier import Carrier
from ..plugin_utils.declarations import CLUSTER, Step, steps_in
from ..plugin_utils.handlers import maintaining
from ..plugin_utils.operations import OPERATIONS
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
            return self._take_all(rounds, number, steps) if steps else {"skipped": True, "changed": False}
        finally:
            rounds.leave(self.host, number)

    def _due(self, task: Json) -> list[tuple[Step, DueStep]]:
        operation = OPERATIONS[self.variables["_slipway_operation"]]
        declared = {(step.name, step.title): step for step in steps_in(*operation.order)}
        owner, own = CLUSTER if task["of_cluster"] else self.host, task["work"].get(self.host, ())
        return [
            (dataclasses.replace(declared[name, title], given=given), due)
            for name, title, given in task["steps"]
            if name in own and (due := self.progress.due(owner, name))
        ]

    def _take_all(self, rounds: Rounds, number: int, steps: list[tuple[Step, DueStep]]) -> Json:
        try:
            rounds.check_order(number)
        except SlipwayError as error:
            self.progress.fail(steps[0][1], str(error), halts=True)
            raise
        total: Json = {}
        for _key, group in itertools.groupby(steps, lambda pair: pair[0].is_component or pair[0].name):
            # Another host may have halted the run since the last step.
            if total.get("failed") or (total and self.progress.halted):
                break
            result = self.take(list(group))
            lists = {name: [*total[name], *result.get(name, ())] for name in LISTS if name in total}
            total = {**total, **result, **lists, "changed": bool(total.get("changed") or result.get("changed"))}
        return total
