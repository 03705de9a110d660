"""Has a host make a backup, and brings one that was asked for to the controller."""

from __future__ import annotations

import json
from pathlib import Path

from ..module_utils.agents.backup import REQUESTED
from ..module_utils.errors import SlipwayError
from ..plugin_utils.actions.base import Action, Json
from ..plugin_utils.actions.lending import lent_keys
from ..plugin_utils.inputs import backups


class ActionModule(Action):
    def perform(self, arguments: Json) -> Json:
        passphrase = self.setting("slipway_backup_passphrase")
        keys = {**lent_keys(self.variables, arguments.pop("lent", [])), **arguments.pop("rebuilt", {})}
        arguments["secrets"] = json.dumps({"keys": keys, "passphrase": passphrase})
        if not (file := arguments.pop("file", None)):
            return self.call("backup", arguments)
        target = Path(file)
        if target.is_dir():
            target /= self.setting("slipway_cluster_name") + arguments["name"].removeprefix(REQUESTED)
        if target.exists() or not target.parent.is_dir():
            fault = "exists already, and a backup never replaces another" if target.exists() else "is in no folder"
            raise SlipwayError(f"slipway_backup_file: {target} {fault}. Name a new file, or a folder that exists.")
        result: Json = {"changed": True, "path": str(target)}
        if self._task.check_mode:
            return result
        with backups.arriving(target, passphrase) as draft:
            self.fetch("backup", arguments, draft)
        self._display.display(f"Backup: {target}")
        if not arguments.get("keep"):
            self.require("backup", {**arguments, "secrets": None, "delivered": True})
        return result
