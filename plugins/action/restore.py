"""Gives an etcd member the archive to restore, and the keys for the archive of its old data."""

from __future__ import annotations

import json
import shlex

from ansible import context

from ..module_utils import layout
from ..module_utils.components.backup_schedule import PASSPHRASE
from ..module_utils.errors import SlipwayError
from ..module_utils.tasks.backups.restore import DISPLACED
from ..plugin_utils.actions.base import Action, Json
from ..plugin_utils.inputs import backups
from ..plugin_utils.pki import soundness
from ..plugin_utils.run import partial_runs


class ActionModule(Action):
    def perform(self, arguments: Json) -> Json:
        origin, lenders, undoing = (arguments.pop(name, None) for name in ("origin", "lenders", "undoing"))
        if not self._task.check_mode and origin is not None:
            arguments.update(self._archive(origin))
        if not self._task.check_mode and lenders:
            arguments["secrets"] = json.dumps(self._secrets(lenders))
        result = self.call("restore", arguments)
        if result.get("kept"):
            self.state.put(result["revision"], "old_revision", self.host)
        if result.get("kept") and undoing and self.state.put_once(True, "undoing", arguments["keep_as"]["name"]):
            self._tell_how_to_undo(undoing)
        return result

    def _archive(self, origin: dict[str, str]) -> Json:
        passphrase = self.setting("slipway_backup_passphrase")
        if origin.get("host") == self.host:
            return {"archive": origin["name"], "secrets": json.dumps({"passphrase": passphrase})}
        path, passphrase = backups.to_restore(self.state, self.variables, origin, passphrase)
        upload = f"{self.remote_folder()}/archive"
        with self.bounded("sending the archive"):
            self._transfer_file(str(path), upload)
        return {"upload": upload, "secrets": json.dumps({"passphrase": passphrase})}

    def _secrets(self, lenders: list[str]) -> Json:
        keys: dict[str, str] = {}
        for host in lenders:
            if not (lent := (self.variables["hostvars"][host].get("_slipway_replaced") or {}).get("contents")):
                raise SlipwayError(f"{host} has not lent the cluster's keys, so nothing was stopped. Run again.")
            keys.update({str(path): str(text) for path, text in lent.items()})
        passphrase = keys.pop(PASSPHRASE, "") or self.setting("slipway_backup_passphrase")
        displaced = {layout.ENCRYPTION_CONFIG: keys.pop(DISPLACED)} if DISPLACED in keys else {}
        try:
            soundness.check({**keys, **displaced}, list(displaced))
        except SlipwayError:  # no API server has run with it
            displaced = {}
        return {"keys": keys, "displaced": displaced, "passphrase": passphrase}

    def _tell_how_to_undo(self, variables: dict[str, str]) -> None:
        """At once, for a run that fails, and again at its end."""
        playbooks = context.CLIARGS["args"]
        is_alone = len(playbooks) == 1 and partial_runs.are_slipways(playbooks)
        words = ["ansible-playbook", *(w for each in self.variables["ansible_inventory_sources"] for w in ("-i", each))]
        words.append(playbooks[0] if is_alone else "slipway.k8s.restore")
        # Those that were given as words may be secret.
        more = [each for each in context.CLIARGS["extra_vars"] if each.startswith("@")]
        for each in [*more, *(f"{name}={value}" for name, value in variables.items())]:
            words += ["-e", each]
        kept = f"{layout.BACKUP_DIR}/{variables['slipway_backup_file']}"
        advice = (
            f"The hosts keep what this restore replaces as {kept}. To undo the restore, run:\n  {shlex.join(words)}"
        )
        self._display.display(advice)
        conclusion = self.state.get("conclusion")
        self.state.put({**conclusion, "advice": [*conclusion["advice"], advice]}, "conclusion")
