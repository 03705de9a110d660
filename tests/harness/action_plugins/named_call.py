"""Calls the internal module `step` with a task's own options, since the action of that name follows a plan."""

from ansible_collections.slipway.k8s.plugins.plugin_utils.actions.base import Action


class ActionModule(Action):
    def perform(self, arguments):
        return self.call_module("step", arguments)
