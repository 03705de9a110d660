"""Gives the run its exit status: 0 only if all that was planned has been done."""

from __future__ import annotations

from collections import defaultdict

from ansible.plugins.action import ActionBase

from ..plugin_utils.actions.base import Json
from ..plugin_utils.run.partial_runs import UNCONCLUDED
from ..plugin_utils.run.progress import CLUSTER, Progress
from ..plugin_utils.run.run_state import RunState
from ..plugin_utils.settings.inventory import listing


class ActionModule(ActionBase):
    _requires_connection = False
    _VALID_ARGS: frozenset[str] = frozenset()

    def run(self, tmp: object = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        state = RunState.current()
        state.forget(UNCONCLUDED)
        progress = Progress(state)
        conclusion = state.get("conclusion")
        failures = progress.failures()
        alike = defaultdict(set)
        for failure in failures:
            alike[f"{failure.step}: {failure.message.splitlines()[0]}"].add(_name(failure.owner))
        lines = [*(f"{listing(owners, 100)}: {what}" for what, owners in alike.items()), *conclusion["shortfalls"]]
        failed = {failure.owner for failure in failures}
        if unfinished := set(progress.unfinished()) - failed:
            lines.append(f"{listing(map(_name, unfinished), 100)}: not finished.")
        if lines:
            incomplete = "The run is incomplete. Remove the cause, and run it again."
            message = "\n- ".join(["The cluster needs attention." if conclusion["status"] else incomplete, *lines])
            return {"failed": True, "msg": message, "failed_hosts": sorted(failed - {CLUSTER})}
        for advice in conclusion["advice"]:
            self._display.display(advice)
        return {"changed": False, "advice": conclusion["advice"]}


def _name(owner: str) -> str:
    return "the cluster" if owner == CLUSTER else owner
