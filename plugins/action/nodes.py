"""Spares the module from waiting for nodes whose hosts have failed in this run."""

from __future__ import annotations

from ..plugin_utils.actions.api import ApiAction
from ..plugin_utils.actions.base import Json


class ActionModule(ApiAction):
    def perform(self, arguments: Json) -> Json:
        if self.step:
            planned = arguments["nodes"]
            arguments["nodes"] = [planned[host] for host in planned if not self.progress.has_failed(host)]
        return super().perform(arguments)
