"""Brings the packages that a host has downloaded to where the bundle is put together."""

from __future__ import annotations

from ..plugin_utils.actions.base import Action, Json


class ActionModule(Action):
    def perform(self, arguments: Json) -> Json:
        member = arguments.pop("member")
        if self._task.check_mode:
            return {"changed": False}
        return self.fetch("collect_packages", arguments, self.state.path("bundle") / member)
