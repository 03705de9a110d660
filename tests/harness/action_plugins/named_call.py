"""Calls a function on the host with a task's own options, since the action `step` follows a plan."""

from ansible_collections.slipway.k8s.plugins.module_utils import named_call
from ansible_collections.slipway.k8s.plugins.plugin_utils.actions.base import Action


class ActionModule(Action):
    def perform(self, arguments):
        return self.call_function(named_call.find(arguments["function"]), arguments["arguments"])
