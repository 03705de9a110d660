"""Gives a hub that joins by a token the operator's, or else this run's."""

from __future__ import annotations

import time

from ..plugin_utils.actions.base import Action, Json


class ActionModule(Action):
    def default_seconds(self, arguments: Json) -> float:
        return super().default_seconds(arguments) + float(arguments.get("ready_seconds") or 0)

    def perform(self, arguments: Json) -> Json:
        if self.step and arguments.get("bootstrap") == "token" and arguments.get("renew"):
            arguments["token"] = self.setting("slipway_yurthub_token") or self.state.get("hub_token")
        if arguments.get("renew"):
            self.state.put(time.monotonic(), "hub_start", self.host)
        return self.call("yurthub", arguments)
