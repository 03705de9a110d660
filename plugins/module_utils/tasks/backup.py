"""The `backup` module's work on a control-plane host."""

from __future__ import annotations

import json
import shutil
from typing import Any

from ..agents import archive, backup
from ..components import backup_schedule
from ..entry import Call
from ..errors import SlipwayError
from ..host import files
from ..host.lock import host_lock
from ..host.reconciler import Reconciler
from ..host.resources import Component
from .handover import hand_over

KEPT_FROM_UPGRADES = 3
SEALING = Component("backup-sealing", packages=("openssl",))


def back_up(call: Call) -> dict[str, Any]:
    if call.check_mode:
        return {"changed": True}
    params = call.params
    kind = "requested" if params["handover"] else "before-upgrade"
    source = backup_schedule.source(params["etcd_endpoints"], params["key_paths"], params["versions"])
    source.update(cluster=params["cluster"], keys=json.loads(params["keys"] or "{}"))
    # One that stays here is encrypted like the scheduled ones, should the variable have been left out.
    passphrase = "" if params["handover"] else params["passphrase"] or files.read_text(backup_schedule.PASSPHRASE)
    with host_lock(call.deadline):
        if passphrase and not shutil.which("openssl"):
            Reconciler(call.deadline).ensure([SEALING])
        try:
            made = backup.make(source, kind, passphrase, call.deadline.remaining())
        except archive.Unusable as error:
            raise SlipwayError(f"The new archive {error}.") from None
        if params["handover"]:
            try:
                hand_over(str(made), params["handover"])
            finally:
                made.unlink(missing_ok=True)
        # Any other that was requested is what a killed run has left.
        backup.finish(made, kind, 1 if params["handover"] else KEPT_FROM_UPGRADES)
    plain = sorted(map(str, made.parent.glob("*.tar.gz"))) if passphrase else []
    warnings = [f"These earlier backups are not encrypted: {', '.join(plain)}."] if plain else []
    return {"changed": True, "path": str(made), "warnings": warnings}
