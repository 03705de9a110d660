"""Signing and writing a user's kubeconfig."""

from __future__ import annotations

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ...module_utils import layout
from ...module_utils.errors import SlipwayError
from ..actions.base import Json
from ..actions.carrier import Carrier
from ..pki import admin, certificates
from . import access, keys


def issue(run: Carrier, arguments: Json) -> Json:
    user, file = arguments["user"], arguments.pop("file")
    if file is None:
        return run.call(arguments)
    path = Path(file["folder"], f"{user}.conf")
    _require_writable(path)
    result = run.require(arguments)
    now, life = datetime.fromtimestamp(result["time"], UTC), timedelta(seconds=arguments["life"])
    until = f"{now + life:%Y-%m-%d %H:%M:%S} UTC"
    changes = [*result["changes"], f"write {path}, valid until {until}"]
    run.say("\n".join(f"  {'would ' * run.check_mode}{line}" for line in changes))
    if not run.check_mode:
        leaf = certificates.Leaf(user, "ca", user, tuple(filter(None, [*file["groups"], result["group"]])))
        (ca_key,) = keys.lent(run, [layout.key("ca")]).values()
        login = admin.Login(file["ca"], *certificates.issue(leaf, file["ca"], ca_key, now, life))
        text = admin.kubeconfig(file["cluster_name"], file["servers"], login, user, arguments["namespace"])
        access.hand_over(run, path, text, file["servers"], file["ca"])
    return {**result, "changed": True, "changes": changes}


def _require_writable(path: Path) -> None:
    """Before the user's earlier kubeconfig loses its role."""
    folder = next(each for each in path.parents if each.exists())
    if path.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise SlipwayError(f"Nothing was changed. {path} cannot be written. Check slipway_output_dir.")
