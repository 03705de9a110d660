"""The `backup` module's work on a control-plane host."""

from __future__ import annotations

from typing import Any

from ..agents import archive, backup
from ..components import backup_schedule
from ..entry import Call
from ..errors import SlipwayError
from ..host.lock import host_lock
from .handover import hand_over

KEPT_FROM_UPGRADES = 3


def back_up(call: Call) -> dict[str, Any]:
    if call.check_mode:
        return {"changed": True}
    params = call.params
    kind = "requested" if params["handover"] else "before-upgrade"
    source = backup_schedule.source(params["etcd_endpoints"], params["key_paths"], params["versions"])
    with host_lock(call.deadline):
        try:
            made = backup.make(source, kind, "", call.deadline.remaining())
        except archive.Unusable as error:
            raise SlipwayError(f"The new archive {error}.") from None
        if params["handover"]:
            hand_over(str(made), params["handover"])
        backup.finish(made, kind, KEPT_FROM_UPGRADES)
    return {"changed": True, "path": str(made)}
