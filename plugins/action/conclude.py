"""Gives the run its exit status: 0 only if all that was planned has been done."""

from __future__ import annotations

from collections import defaultdict

from ansible.plugins.action import ActionBase

from ..plugin_utils.actions.base import Json
from ..plugin_utils.progress import CLUSTER, Progress
from ..plugin_utils.run_state import RunState
from ..plugin_utils.settings.inventory import listing


class ActionModule(ActionBase):
    _requires_connection = False
    _VALID_ARGS: frozenset[str] = frozenset()

    def run(self, tmp: object = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        state = RunState.current()
        progress = Progress(state)
        unreachable = state.get("unreachable")
        alike = defaultdict(list)
        for failure in progress.failures():
            alike[f"{failure.step} failed: {failure.message.splitlines()[0]}"].append(_name(failure.owner))
        failed = {owner for owners in alike.values() for owner in owners}
        lines = [f"{listing(set(owners), 100)}: {what}" for what, owners in alike.items()]
        if unreachable:
            lines.append(f"{listing(unreachable, 100)}: unreachable, and so not brought up to date.")
        if unfinished := {_name(owner) for owner in progress.unfinished()} - failed:
            lines.append(f"{listing(unfinished, 100)}: not finished.")
        if not lines:
            return {"changed": False}
        return {
            "failed": True,
            "msg": "\n- ".join(["The run is incomplete. Remove the cause, and run it again.", *lines]),
            "failed_hosts": sorted({*unreachable, *failed} - {_name(CLUSTER)}),
        }


def _name(owner: str) -> str:
    return "the cluster" if owner == CLUSTER else owner
