"""Brings the cluster's keys into the controller's memory: from a host that has them, from a backup, or new."""

from __future__ import annotations

from datetime import UTC, datetime

from ..module_utils.errors import SlipwayError
from ..plugin_utils.actions.base import Action, Json
from ..plugin_utils.actions.lending import lent_keys
from ..plugin_utils.inputs import backups
from ..plugin_utils.pki import authority, rotation, soundness, supplied


class ActionModule(Action):
    def perform(self, arguments: Json) -> Json:
        if not (self.step and self._task.no_log):
            raise SlipwayError("This step returns keys, so it needs a plan and `no_log: true`.")
        if self._task.check_mode:
            return {"changed": False}
        if self.step.name == "lend_keys":
            return self.require("secrets", {"paths": arguments["paths"][str(self._task.delegate_to)]})
        if self.step.name == "restore_keys":
            return self.require("secrets", {"paths": arguments["paths"]})
        now = datetime.now(UTC)
        own = supplied.load(self.state.get("supplied"), now)
        contents = lent_keys(self.variables, arguments["lent"])
        if arguments["source"] == "new":
            contents.update(authority.create(own, now))
        elif arguments["source"] == "backup":
            contents.update(self._archived(arguments))
        else:
            own_paths = [path for path in arguments["paths"] if path not in {*contents, *arguments["rebuilt"]}]
            contents.update(self.require("secrets", {"paths": own_paths})["contents"])
            contents.update(arguments["rebuilt"])
            if archived := arguments.get("archived"):
                contents.update({path: text for path, text in self._archived(arguments).items() if path in archived})
            soundness.check(contents, arguments["accepted"])
        if stage := arguments.get("advance"):
            contents = rotation.advance(contents, stage, own, now)
        return {"changed": False, "contents": {**own, **contents}, "token": authority.new_bootstrap_token()}

    def _archived(self, arguments: Json) -> dict[str, str]:
        given = self.setting("slipway_backup_passphrase")
        return backups.read(*backups.to_restore(self.state, self.variables, arguments["origin"], given))[1]
