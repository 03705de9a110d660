"""Refuses tags that would leave a run with nothing done, or with more done than was asked for."""

from __future__ import annotations

from typing import Any

from ansible import context
from ansible.plugins.action import ActionBase

from ..plugin_utils import partial_runs


class ActionModule(ActionBase):
    _requires_connection = False
    _VALID_ARGS: frozenset[str] = frozenset()

    def run(self, tmp: object = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        only, skipped = ((task_vars or {})[f"ansible_{kind}_tags"] for kind in ("run", "skip"))
        is_alone = partial_runs.are_slipways(context.CLIARGS["args"])
        refusal = partial_runs.refusal_of_tags(only, skipped, set(self._task.tags) - {"always"}, is_alone)
        return {"failed": True, "msg": refusal} if refusal else {"changed": False}
