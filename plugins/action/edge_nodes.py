"""Tells the module when this run's hubs were started, and with which token."""

from __future__ import annotations

import math
import time

from ..modules import edge_nodes
from ..plugin_utils.actions.api import ApiAction
from ..plugin_utils.actions.base import Json


class ActionModule(ApiAction):
    modules = (edge_nodes,)

    def default_seconds(self, arguments: Json) -> float:
        return super().default_seconds(arguments) + float(arguments.get("request_seconds") or 0)

    def perform(self, arguments: Json) -> Json:
        if self.step is None:
            return super().perform(arguments)
        for host, node in arguments["nodes"].items():
            node["age"] = math.ceil(time.monotonic() - (self.state.get("hub_start", host) or time.monotonic()))
            node["token_id"] = node["token_id"] or self.state.get("hub_token").partition(".")[0]
        return self.on_nodes(arguments)
