"""Sends the scripts that the plan has read."""

from __future__ import annotations

import json

from ..module_utils.errors import SlipwayError
from ..plugin_utils.actions.base import Action, Json


class ActionModule(Action):
    def default_seconds(self, arguments: Json) -> float:
        """Room for every script to use up its own timeout."""
        return super().default_seconds(arguments) + sum(float(script["timeout"]) for script in _scripts(arguments))

    def perform(self, arguments: Json) -> Json:
        if self.step is None:
            raise SlipwayError("This step needs a plan: list scripts in slipway_hooks.")
        if self._task.check_mode:
            return {"changed": False}
        contents = self.state.get("scripts")
        own = {script["name"]: contents[script["name"]] for script in _scripts(arguments)}
        return self.call("hooks", {**arguments, "contents": json.dumps(own) if own else None})


def _scripts(arguments: Json) -> list[Json]:
    return [script for batch in arguments.get("batches", []) for script in batch["scripts"]]
