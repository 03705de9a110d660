"""Gives the module the token that this run's kubelets were sent."""

from __future__ import annotations

from ..modules import bootstrap_token
from ..plugin_utils.actions.api import ApiAction
from ..plugin_utils.actions.base import Json


class ActionModule(ApiAction):
    modules = (bootstrap_token,)

    def perform(self, arguments: Json) -> Json:
        if self.step:
            if self._task.check_mode:
                return {"changed": True, "changes": ["create a bootstrap token"]}
            for_hubs = self.step.name == "hub_token"
            arguments["token"] = (
                self.state.get("hub_token") if for_hubs else self.variables["_slipway_authority"]["token"]
            )
        return super().perform(arguments)
