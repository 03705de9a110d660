"""Gives each control-plane host its own part of the planned lease."""

from __future__ import annotations

import time

from ..plugin_utils.actions.base import Action, Json


class ActionModule(Action):
    def grace(self) -> float:
        return 2  # it has nothing to undo

    def perform(self, arguments: Json) -> Json:
        if self.step is None:
            return self.call("lease", arguments)
        seen = arguments.pop("seen")
        own = {"holder": arguments["holder"], "seconds": arguments["seconds"]}
        self.state.put({"hosts": list(seen), "arguments": own, "renewed": time.monotonic()}, "lease")
        return self.call("lease", {**arguments, "seen": seen[self._task.delegate_to or self.host]})
