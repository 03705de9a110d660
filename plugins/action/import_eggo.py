"""Turns an eggo deploy file into an inventory, on the controller."""

from __future__ import annotations

from pathlib import Path

from ..module_utils.errors import SlipwayError
from ..plugin_utils.actions.base import Action, Json
from ..plugin_utils.importing.eggo import document, output
from ..plugin_utils.importing.eggo.translation import translate
from ..plugin_utils.inputs.controller_files import Locator


class ActionModule(Action):
    _requires_connection = False
    _VALID_ARGS = frozenset({"src", "dest", "timeout"})

    def perform(self, arguments: Json) -> Json:
        named = str(arguments.get("src") or "").strip()
        if not named:
            raise SlipwayError("Set slipway_eggo_config to eggo's deploy file, such as /etc/eggo/ID/deploy.yaml.")
        source = Locator([self.variables.get("inventory_dir")])(named)
        with self.bounded("reading the eggo file"):
            imported = translate(document.load(source), source)
            files = output.render(imported)
        default = f"~/.slipway/{imported.variables['slipway_cluster_name']}"
        folder = Path(str(arguments.get("dest") or "").strip() or default).expanduser().absolute()
        written = output.write(files, folder, self._task.check_mode)
        inventory = str(folder / output.INVENTORY)
        verb = "would be" if self._task.check_mode and written else "is"
        self._display.display("\n".join([f"The inventory {verb} {inventory}", *output.notes(imported)]))
        result = {
            "changed": bool(written),
            "inventory": inventory,
            "advice": imported.advice,
            "dropped": imported.dropped,
        }
        if self._task.diff and output.INVENTORY in written and not files[output.INVENTORY].private:
            result["diff"] = {"before": "", "after": files[output.INVENTORY].text, "after_header": inventory}
        return result
