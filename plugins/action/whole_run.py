"""Refuses tags that would leave a run with nothing done, or with more done than was asked for."""

from __future__ import annotations

from typing import Any

from ansible import context
from ansible.plugins.action import ActionBase

from ..plugin_utils.run import partial_runs
from ..plugin_utils.run.run_state import RunState


class ActionModule(ActionBase):
    _requires_connection = False
    _VALID_ARGS: frozenset[str] = frozenset()

    def run(self, tmp: object = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        variables, own = task_vars or {}, set(self._task.tags) - {"always"}
        only, skipped = variables["ansible_run_tags"], variables["ansible_skip_tags"]
        if refusal := partial_runs.refusal_of_tags(
            only, skipped, own, partial_runs.are_slipways(context.CLIARGS["args"])
        ):
            return {"failed": True, "msg": refusal}
        if "_slipway_operation" in variables and partial_runs.is_chosen(only, skipped, own):
            RunState.current().put(True, partial_runs.UNCONCLUDED)
        return {"changed": False}
