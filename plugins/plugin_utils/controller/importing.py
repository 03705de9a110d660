"""Turning another installer's files into an inventory."""

from __future__ import annotations

from pathlib import Path

from ...module_utils.errors import SlipwayError
from ..actions.base import Action, Json
from ..ansible_compat.variable_sources import extra_variables, loaded_files
from ..ansible_compat.vault import vault_secrets
from ..importing import output
from ..importing.eggo import document
from ..importing.eggo import files as eggo_files
from ..importing.eggo import translation as eggo
from ..importing.foreign import files as foreign_files
from ..importing.foreign import source as foreign_source
from ..importing.foreign import translation as foreign
from ..inputs.controller_files import Locator
from ..settings.inventory import default_output_dir, parse_variable

# Extra variables that are for this run, not for the cluster.
OF_THE_RUN = ("ansible_", "slipway_", "awx_", "tower_")


def imported(run: Action, work: str) -> Json:
    perform = {"import_eggo": _import_eggo, "import_inventory": _import_inventory}[work]
    return run.within_deadline(lambda _arguments: perform(run), {})


def _import_eggo(run: Action) -> Json:
    source = _source(run, "slipway_eggo_config", "eggo's deploy file, such as /etc/eggo/ID/deploy.yaml")
    with run.bounded("reading the eggo file"):
        result = eggo.translate(document.load(source), source)
        files = eggo_files.render(result)
    folder = _folder(run, result.variables["slipway_cluster_name"])
    return {
        **_deliver(run, files, folder, eggo_files.notes(result)),
        "advice": result.advice,
        "dropped": result.dropped,
    }


def _import_inventory(run: Action) -> Json:
    path = _source(run, "slipway_foreign_inventory", "Kubespray's or kubeasz's inventory, such as inventory/mycluster")
    loader, extra = run._task.get_loader(), extra_variables(run._task)
    with run.bounded("reading the inventory"):
        source = foreign_source.load(
            path,
            vault_secrets(loader),
            {name: value for name, value in extra.items() if not name.startswith(OF_THE_RUN)},
            loaded_files(loader),
        )
        result = foreign.translate(source)
        files = foreign_files.render(result, source)
    name = result.cluster.get("slipway_cluster_name", foreign.Value(None))
    is_plain = isinstance(name.value, str) and not source.sealed and name.sources.isdisjoint(source.vaulted)
    folder = _folder(run, parse_variable("slipway_cluster_name", name.value if is_plain else None))
    if folder.resolve() == (path if path.is_dir() else path.parent).resolve():
        raise SlipwayError(
            f"slipway_output_dir is the folder of {path}, whose group_vars would then count for both inventories. "
            "Choose another."
        )
    fates = result.fates
    lists = {"translated": foreign.TRANSLATED, "no_effect": foreign.IDLE, "unsupported": foreign.UNSUPPORTED}
    told = {"advice": result.advice, **{key: list(fates[kind]) for key, kind in lists.items()}}
    return {**_deliver(run, files, folder, foreign_files.notes(result)), **told}


def _source(run: Action, variable: str, what: str) -> Path:
    if not (named := run.setting(variable)):
        raise SlipwayError(f"Set {variable} to {what}.")
    return Locator([run.variables.get("inventory_dir")])(named)


def _folder(run: Action, cluster_name: str) -> Path:
    return Path(run.setting("slipway_output_dir") or default_output_dir(cluster_name)).expanduser().absolute()


def _deliver(run: Action, files: dict[str, output.File], folder: Path, notes: list[str]) -> Json:
    written = output.write(files, folder, run.check_mode)
    inventory = str(folder / output.INVENTORY)
    verb = "would be" if run.check_mode and written else "is"
    run.say("\n".join([f"The inventory {verb} {inventory}", *notes]))
    result = {"changed": bool(written), "inventory": inventory}
    if run._task.diff and output.INVENTORY in written and not files[output.INVENTORY].private:
        result["diff"] = {"before": "", "after": files[output.INVENTORY].text, "after_header": inventory}
    return result
