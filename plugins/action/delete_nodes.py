"""After failed first installations, picks the nodes whose hosts were returned to bare."""

from __future__ import annotations

from ..modules import delete_nodes
from ..plugin_utils.actions.api import ApiAction
from ..plugin_utils.actions.base import Json


class ActionModule(ApiAction):
    modules = (delete_nodes,)

    def perform(self, arguments: Json) -> Json:
        if self.step and self.step.name == "undo_nodes":
            undone = self.progress.done_with("undo")
            nodes = [node for host, node in arguments["nodes"].items() if host in undone]
            if not nodes or self.state.get("api") is None:
                return {"changed": False}
            arguments["nodes"] = nodes
        return super().perform(arguments)
