"""Tells the module which token this run's hubs were given."""

from __future__ import annotations

from ..plugin_utils.actions.api import ApiAction
from ..plugin_utils.actions.base import Json


class ActionModule(ApiAction):
    def perform(self, arguments: Json) -> Json:
        if self.step is None:
            return super().perform(arguments)
        for node in arguments["nodes"].values():
            node["token_id"] = node["token_id"] or self.state.get("hub_token").partition(".")[0]
        return self.on_nodes(arguments)
