"""What the steps of `adopt` need of the controller."""

from __future__ import annotations

import json

from ..actions.base import Json
from ..actions.carrier import Carrier


def save(run: Carrier, arguments: Json) -> Json:
    """A host that has not moved lacks some of the keys, or has them elsewhere."""
    keys = run.sealed.get("keys")
    own = {path: keys[path] for path in arguments["key_paths"]}
    return run.call(
        {**arguments, "secrets": json.dumps({"keys": own, "passphrase": run.setting("slipway_backup_passphrase")})}
    )


def put_back(run: Carrier, arguments: Json) -> Json:
    if run.host in run.progress.done_with("end_move"):
        return {"changed": False, "skipped": True}
    result = run.call(arguments)
    if result.get("changed") and not result.get("failed"):
        run.warn(
            f"{run.host} is as kubeadm had it, and the cluster works with the hosts that have moved. Run `adopt` again "
            "to go on, or with `-e slipway_adopt_back=true` to put those back too."
        )
    return result
