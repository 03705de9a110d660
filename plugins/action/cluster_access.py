"""Adds the certificates that this run has signed to those that the survey found on each node."""

from __future__ import annotations

from ..module_utils.agents.revocations import fingerprint, is_a_nodes
from ..modules import cluster_access
from ..plugin_utils.actions.api import ApiAction
from ..plugin_utils.actions.base import Json


class ActionModule(ApiAction):
    modules = (cluster_access,)

    def perform(self, arguments: Json) -> Json:
        if self.step:
            for host, node in arguments["nodes"].items():
                node["certificates"] += map(fingerprint, filter(is_a_nodes, self.state.appended(f"issued/{host}")))
            arguments["nodes"] = list(arguments["nodes"].values())
        return super().perform(arguments)
