"""Brings the cluster's keys into the controller's memory: from a host that has them, or new for a new cluster."""

from __future__ import annotations

from datetime import UTC, datetime

from ..module_utils.errors import SlipwayError
from ..plugin_utils.actions.base import Action, Json
from ..plugin_utils.pki import authority, supplied


class ActionModule(Action):
    def perform(self, arguments: Json) -> Json:
        if not (self.step and self._task.no_log):
            raise SlipwayError("This step returns keys, so it needs a plan and `no_log: true`.")
        if self._task.check_mode:
            return {"changed": False}
        now = datetime.now(UTC)
        own = supplied.load(self.state.get("supplied"), now)
        if arguments["create"]:
            contents = authority.create(own, now)
        else:
            contents = {**own, **self.require("secrets", {"paths": arguments["paths"]})["contents"]}
        return {"changed": False, "contents": contents, "token": authority.new_bootstrap_token()}
