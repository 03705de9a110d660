"""Making a backup on a control-plane host."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path
from typing import Any

from ... import layout
from ...agents import archive, backup, sealing
from ...components import backup_schedule
from ...deadline import Deadline
from ...entry import Call
from ...errors import SlipwayError
from ...host.reconcile.reconciler import Reconciler
from ...host.reconcile.resources import Component
from ...host.services import etcd_data
from ...host.system import files
from ...host.system.lock import host_lock
from .handover import hand_over

SEALING = Component("backup-sealing", packages=("openssl",))


def back_up(call: Call) -> dict[str, Any]:
    params, path = call.params, path_of(call.params["name"])
    if call.check_mode:
        return {"changed": True}
    with host_lock(call.deadline):
        if not params["delivered"]:
            _make(call)
        if params["handover"]:
            try:
                hand_over_copy(path, params["handover"], "", backup.RESERVE)
            finally:
                if not params["keep"]:
                    path.unlink()
        if params["keep"]:
            backup.thin_out(path, params["keep"])
        # One that is only on its way to the controller does not count yet.
        if params["keep"] or params["delivered"]:
            (path.parent / backup.LAST).touch()
    plain = sorted(map(str, path.parent.glob("*.tar.gz"))) if path.suffix == ".enc" else []
    warnings = [f"These earlier backups are not encrypted: {', '.join(plain)}."] if plain else []
    return {"changed": True, "path": str(path), "warnings": warnings}


def _make(call: Call) -> None:
    params, secrets = call.params, secrets_of(call)
    source = backup_schedule.source(
        params["etcd_endpoints"], params["key_paths"], params["versions"], etcd_data.folder()
    )
    source.update(cluster=params["cluster"], keys=secrets.get("keys", {}))
    source["etcd_credentials"] = params["etcd_credentials"] or source["etcd_credentials"]
    passphrase = passphrase_for(params["name"], secrets, call.deadline)
    try:
        backup.make(source, params["name"], passphrase, call.deadline.remaining())
    except archive.Unusable as error:
        raise SlipwayError(f"The new archive {error}.") from None


def hand_over_copy(path: Path, target: str, passphrase: str, reserve: int) -> None:
    """Sealed with the passphrase, if there is one, before any of it is in Ansible's temporary folder."""
    require_room_in(os.path.dirname(target), path.stat().st_size, reserve)
    if passphrase:
        sealing.seal(str(path), target, passphrase)
    else:
        shutil.copyfile(path, target)
    hand_over(target, target)


def require_room_in(folder: str, size: int, reserve: int) -> None:
    backup.require_room({"folder": folder, "etcd_data": etcd_data.folder()}, size, reserve)


def path_of(name: str) -> Path:
    if not backup.kind_of(name):
        raise SlipwayError(f"{name!r} is not the name of a backup.")
    return Path(layout.BACKUP_DIR, name)


def secrets_of(call: Call) -> dict[str, Any]:
    """They come as one JSON text. Ansible would blot a bare passphrase out of every result that has the same word."""
    return dict(json.loads(call.params["secrets"] or "{}"))


def passphrase_for(name: str, secrets: dict[str, Any], deadline: Deadline) -> str:
    """The name says whether the archive is to be encrypted."""
    if not name.endswith(".enc"):
        return ""
    if not (passphrase := secrets.get("passphrase") or files.read_text(backup_schedule.PASSPHRASE)):
        raise SlipwayError(
            "The backup is to be encrypted, but this host lacks slipway_backup_passphrase. Set it for `all`."
        )
    provide_openssl(deadline)
    return str(passphrase)


def provide_openssl(deadline: Deadline) -> None:
    if not shutil.which("openssl"):
        Reconciler(deadline).ensure([SEALING])
