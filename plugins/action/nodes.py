"""Spares the module from waiting for nodes whose hosts have failed."""

from __future__ import annotations

from ..modules import nodes
from ..plugin_utils.actions.api import ApiAction
from ..plugin_utils.actions.base import Json


class ActionModule(ApiAction):
    modules = (nodes,)

    def perform(self, arguments: Json) -> Json:
        return self.on_nodes(arguments) if self.step else super().perform(arguments)
