"""Making backups, and moving them between hosts. They are encrypted while the controller has them for a host."""

from __future__ import annotations

import json
import secrets
from pathlib import Path

from ...module_utils.agents.backup import REQUESTED
from ...module_utils.components.backup_schedule import PASSPHRASE
from ...module_utils.errors import SlipwayError
from ...module_utils.tasks.secrets import read_secrets
from ..actions.base import Json, required
from ..actions.carrier import Carrier
from ..inputs import backups
from . import keys


def save(run: Carrier, arguments: Json) -> Json:
    """One that was asked for comes to the controller."""
    passphrase = run.setting("slipway_backup_passphrase")
    lent = {} if run.check_mode else keys.lent(run, arguments.pop("lent", []))
    arguments["secrets"] = json.dumps({"keys": {**lent, **arguments.pop("rebuilt", {})}, "passphrase": passphrase})
    if not (file := arguments.pop("file", None)):
        return run.call(arguments)
    target = Path(file)
    if target.is_dir():
        target /= run.setting("slipway_cluster_name") + arguments["name"].removeprefix(REQUESTED)
    if target.exists() or not target.parent.is_dir():
        fault = "exists already, and a backup never replaces another" if target.exists() else "is in no folder"
        raise SlipwayError(f"slipway_backup_file: {target} {fault}. Name a new file, or a folder that exists.")
    if not run.check_mode:
        with backups.arriving(target, passphrase) as draft:
            run.fetch(arguments, draft)
        run.say(f"Backup: {target}")
        if not arguments.get("keep"):
            run.require({**arguments, "secrets": None, "delivered": True})
    return {"changed": True, "path": str(target)}


def offer(run: Carrier, arguments: Json) -> Json:
    if run.check_mode:
        return {"changed": True}
    passphrase = secrets.token_urlsafe(32)
    for name in arguments["names"]:
        if _furthest(run, arguments.get("among", {}).get(name, [run.host])) == run.host:
            options = {
                "name": name,
                "urgent": "opened_by" in arguments,
                "secrets": json.dumps({"passphrase": passphrase}),
            }
            # A newer one may have pushed it out, or a restore may have found nothing to keep.
            run.state.path("backup", name).unlink(missing_ok=True)
            run.fetch(options, run.state.path("backup", name))
    if arguments.get("opened_by") == "host":
        passphrase = required(run.call_function(read_secrets, {"paths": [PASSPHRASE]}))["contents"][PASSPHRASE]
    elif arguments.get("opened_by") == "variable":
        passphrase = run.setting("slipway_backup_passphrase")
    run.sealed.put(passphrase, "offer", run.host)
    return {"changed": False}


def take(run: Carrier, arguments: Json) -> Json:
    changed = run.check_mode
    for each in () if run.check_mode else arguments["copies"]:
        path, passphrase = backups.offered(run.state, _furthest(run, each["hosts"]), each["name"])
        if path.exists():
            options = {"name": each["name"], "keep": each["keep"], "upload": f"{run.remote_folder()}/upload"}
            run.require({**options, "size": path.stat().st_size})
            run.upload(path, "upload")
            run.require({**options, "secrets": json.dumps({"passphrase": passphrase})})
            changed = True
    return {"changed": changed}


def _furthest(run: Carrier, hosts: list[str]) -> str:
    """Only once the members have stopped is it known whose old data is the newest."""
    return max(hosts, key=lambda host: int(run.state.get("old_revision", host) or 0))
