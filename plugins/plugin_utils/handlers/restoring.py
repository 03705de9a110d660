"""Giving an etcd member the archive to restore, and the keys for the archive of its old data."""

from __future__ import annotations

import json
import shlex

from ansible import context

from ...module_utils import layout
from ...module_utils.components.backup_schedule import PASSPHRASE
from ...module_utils.errors import SlipwayError
from ...module_utils.tasks.backups.restore import DISPLACED
from ..actions.base import Json
from ..actions.carrier import Carrier
from ..inputs import backups
from ..pki import soundness
from ..run import partial_runs


def restore(run: Carrier, arguments: Json) -> Json:
    origin, lenders, undoing = (arguments.pop(name, None) for name in ("origin", "lenders", "undoing"))
    if not run.check_mode and origin is not None:
        arguments.update(_archive(run, origin))
    if not run.check_mode and lenders:
        arguments["secrets"] = json.dumps(_secrets(run, lenders))
    result = run.call(arguments)
    if result.get("kept"):
        run.state.put(result["revision"], "old_revision", run.host)
    if result.get("kept") and undoing and run.state.put_once(True, "undoing", arguments["keep_as"]["name"]):
        _tell_how_to_undo(run, undoing)
    return result


def _archive(run: Carrier, origin: dict[str, str]) -> Json:
    passphrase = run.setting("slipway_backup_passphrase")
    if origin.get("host") == run.host:
        return {"archive": origin["name"], "secrets": json.dumps({"passphrase": passphrase})}
    path, passphrase = backups.to_restore(run.state, origin, passphrase)
    return {"upload": run.upload(path, "archive"), "secrets": json.dumps({"passphrase": passphrase})}


def _secrets(run: Carrier, lenders: list[str]) -> Json:
    keys: dict[str, str] = {}
    for host in lenders:
        if not (lent := run.sealed.get("replaced", host)):
            raise SlipwayError(f"{host} has not lent the cluster's keys, so nothing was stopped. Run again.")
        keys.update(lent)
    passphrase = keys.pop(PASSPHRASE, "") or run.setting("slipway_backup_passphrase")
    displaced = {layout.ENCRYPTION_CONFIG: keys.pop(DISPLACED)} if DISPLACED in keys else {}
    try:
        soundness.check({**keys, **displaced}, list(displaced))
    except SlipwayError:  # no API server has run with it
        displaced = {}
    return {"keys": keys, "displaced": displaced, "passphrase": passphrase}


def _tell_how_to_undo(run: Carrier, variables: dict[str, str]) -> None:
    """At once, for a run that fails, and again at its end."""
    playbooks = context.CLIARGS["args"]
    is_alone = len(playbooks) == 1 and partial_runs.are_slipways(playbooks)
    words = ["ansible-playbook", *(w for each in run.variables["ansible_inventory_sources"] for w in ("-i", each))]
    words.append(playbooks[0] if is_alone else "slipway.k8s.restore")
    # Those that were given as words may be secret.
    more = [each for each in context.CLIARGS["extra_vars"] if each.startswith("@")]
    for each in [*more, *(f"{name}={value}" for name, value in variables.items())]:
        words += ["-e", each]
    kept = f"{layout.BACKUP_DIR}/{variables['slipway_backup_file']}"
    advice = f"The hosts keep what this restore replaces as {kept}. To undo the restore, run:\n  {shlex.join(words)}"
    run.say(advice)
    conclusion = run.state.get("conclusion")
    run.state.put({**conclusion, "advice": [*conclusion["advice"], advice]}, "conclusion")
