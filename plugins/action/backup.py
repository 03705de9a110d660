"""Brings a backup to the controller, checks it there, and encrypts it."""

from __future__ import annotations

import json
from datetime import UTC, datetime
from pathlib import Path

from ..module_utils.errors import SlipwayError
from ..plugin_utils import backups
from ..plugin_utils.actions.base import Action, Json
from ..plugin_utils.actions.lending import lent_keys


class ActionModule(Action):
    def perform(self, arguments: Json) -> Json:
        passphrase = self.setting("slipway_backup_passphrase")
        if keys := {**lent_keys(self.variables, arguments.pop("lent", [])), **arguments.pop("rebuilt", {})}:
            arguments["keys"] = json.dumps(keys)
        if not (file := arguments.pop("file", None)):
            return self.call("backup", {**arguments, "passphrase": passphrase or None})
        target = Path(file)
        if target.is_dir():
            name = f"{self.setting('slipway_cluster_name')}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.tar.gz"
            target /= name + ".enc" * bool(passphrase)
        if target.exists() or not target.parent.is_dir():
            fault = "exists already, and a backup never replaces another" if target.exists() else "is in no folder"
            raise SlipwayError(f"slipway_backup_file: {target} {fault}. Name a new file, or a folder that exists.")
        if not self._task.check_mode:
            fetched = self.state.path("backup")
            try:
                self.fetch("backup", arguments, fetched)
                backups.keep(fetched, target, passphrase)
            finally:
                fetched.unlink(missing_ok=True)
            self._display.display(f"Backup: {target}")
        return {"changed": True, "path": str(target)}
