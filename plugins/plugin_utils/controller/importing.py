"""Turning an eggo deploy file into an inventory."""

from __future__ import annotations

from pathlib import Path

from ...module_utils.errors import SlipwayError
from ..actions.base import Action, Json
from ..importing.eggo import document, output
from ..importing.eggo.translation import translate
from ..inputs.controller_files import Locator


def import_eggo(run: Action) -> Json:
    return run.within_deadline(lambda _arguments: _import_eggo(run), {})


def _import_eggo(run: Action) -> Json:
    if not (named := run.setting("slipway_eggo_config")):
        raise SlipwayError("Set slipway_eggo_config to eggo's deploy file, such as /etc/eggo/ID/deploy.yaml.")
    source = Locator([run.variables.get("inventory_dir")])(named)
    with run.bounded("reading the eggo file"):
        imported = translate(document.load(source), source)
        files = output.render(imported)
    default = f"~/.slipway/{imported.variables['slipway_cluster_name']}"
    folder = Path(run.setting("slipway_output_dir") or default).expanduser().absolute()
    written = output.write(files, folder, run.check_mode)
    inventory = str(folder / output.INVENTORY)
    verb = "would be" if run.check_mode and written else "is"
    run.say("\n".join([f"The inventory {verb} {inventory}", *output.notes(imported)]))
    result = {"changed": bool(written), "inventory": inventory, "advice": imported.advice, "dropped": imported.dropped}
    if run._task.diff and output.INVENTORY in written and not files[output.INVENTORY].private:
        result["diff"] = {"before": "", "after": files[output.INVENTORY].text, "after_header": inventory}
    return result
