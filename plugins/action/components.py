"""Gives one module call several of a host's steps, and records the outcome of each."""

from __future__ import annotations

import dataclasses

from ..module_utils.errors import SlipwayError
from ..plugin_utils.actions.awaited import AWAITED
from ..plugin_utils.actions.base import Action, Json
from ..plugin_utils.run.deadlines import TASK_SECONDS
from ..plugin_utils.run.progress import DueStep


class ActionModule(Action):
    def take_step(self, given: Json) -> Json:
        names = given.get("steps")
        names = [str(name) for name in names] if isinstance(names, list) else []
        self._steps = [step for name in names if (step := self.progress.due(self.host, name))]
        if not self._steps:
            raise SlipwayError("None of the steps is due: the run has halted, or no plan has asked for them.")
        reasons = [reason for step in self._steps for reason in step.reasons]
        self.step = dataclasses.replace(self.begin(self._steps[0].name), reasons=reasons)
        arguments = {_kind(step): step.arguments for step in self._steps}
        return {**given, "steps": list(arguments), "arguments": arguments, "from_plan": self.step.name}

    def default_seconds(self, arguments: Json) -> float:
        return TASK_SECONDS * len(self._steps)

    def awaited(self) -> str:
        return ", then ".join(AWAITED[_kind(step)] for step in self._steps)

    def record(self, result: Json) -> None:
        for step in self._steps if self.step else ():
            if step is not self._steps[0]:
                self.state.note("began", host=self.host, step=step.name)
            if _kind(step) not in result.get("done", ()):
                self.step = step
                super().record(result)
                return
            self.progress.succeed(step)


def _kind(step: DueStep) -> str:
    """A step that has waited for its turn does the same work."""
    return step.name.removeprefix("rest_")
