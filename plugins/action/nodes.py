"""Spares the module from waiting for nodes whose hosts have failed, and fails the hosts whose nodes lag."""

from __future__ import annotations

from ..module_utils.entry import failure
from ..module_utils.errors import DeadlineExceeded
from ..plugin_utils.actions.api import ApiAction
from ..plugin_utils.actions.base import Json


class ActionModule(ApiAction):
    def perform(self, arguments: Json) -> Json:
        if self.step is None:
            return super().perform(arguments)
        nodes = {host: node for host, node in arguments["nodes"].items() if not self.progress.has_failed(host)}
        try:
            result = super().perform({**arguments, "nodes": list(nodes.values())})
        except DeadlineExceeded as error:
            result = {"failed": True, **failure(error)}
        for host, node in nodes.items():
            if node["name"] in result.get("lagging", ()):
                self.progress.blame(host, "nodes", "Its node did not come into service.")
        return result
