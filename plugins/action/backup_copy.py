"""Takes backups from one host and gives them to another. They are encrypted while the controller has them."""

from __future__ import annotations

import json
import secrets

from ..module_utils.components.backup_schedule import PASSPHRASE
from ..module_utils.errors import SlipwayError
from ..plugin_utils.actions.base import Action, Json
from ..plugin_utils.inputs import backups


class ActionModule(Action):
    def perform(self, arguments: Json) -> Json:
        if not (self.step and (self._task.no_log or "copies" in arguments)):
            raise SlipwayError("This step needs a plan, and `no_log: true` where it returns a passphrase.")
        if self._task.check_mode:
            return {"changed": True}
        return self._take(arguments["copies"]) if "copies" in arguments else self._offer(arguments)

    def _offer(self, arguments: Json) -> Json:
        passphrase, handover = secrets.token_urlsafe(32), f"{self.remote_folder()}/handover"
        for name in arguments["names"]:
            if self._furthest(arguments.get("among", {}).get(name, [self.host])) != self.host:
                continue
            options = {
                "name": name,
                "urgent": "opened_by" in arguments,
                "handover": handover,
                "secrets": json.dumps({"passphrase": passphrase}),
            }
            self.state.path("backup", name).unlink(missing_ok=True)
            # A newer one may have pushed it out, or a restore may have found nothing to keep.
            if self.require("backup_copy", options)["found"]:
                with self.bounded("fetching the archive"):
                    self._connection.fetch_file(handover, str(self.state.path("backup", name)))
        if arguments.get("opened_by") == "host":
            passphrase = self.require("secrets", {"paths": [PASSPHRASE]})["contents"][PASSPHRASE]
        elif arguments.get("opened_by") == "variable":
            passphrase = self.setting("slipway_backup_passphrase")
        return {"changed": False, "passphrase": passphrase}

    def _take(self, copies: list[Json]) -> Json:
        upload, changed = f"{self.remote_folder()}/upload", False
        for each in copies:
            path, passphrase = backups.offered(self.state, self.variables, self._furthest(each["hosts"]), each["name"])
            if path.exists():
                options = {"name": each["name"], "keep": each["keep"], "upload": upload}
                self.require("backup_copy", {**options, "size": path.stat().st_size})
                with self.bounded("sending the archive"):
                    self._transfer_file(str(path), upload)
                self.require("backup_copy", {**options, "secrets": json.dumps({"passphrase": passphrase})})
                changed = True
        return {"changed": changed}

    def _furthest(self, hosts: list[str]) -> str:
        """Only once the members have stopped is it known whose old data is the newest."""
        return max(hosts, key=lambda host: int(self.state.get("old_revision", host) or 0))
