"""Taking the host's record of the cluster, its keys and its certificates."""

from __future__ import annotations

import json
import os
from typing import Any

from ..components import trust
from ..entry import Call
from ..host.reconcile import ledger, staging
from ..host.reconcile.reconciler import Reconciler
from ..host.records import identity
from ..host.system import files
from ..host.system.lock import host_lock


def receive_credentials(call: Call) -> dict[str, Any]:
    record = call.params["identity"]
    reconciler = Reconciler(call.deadline)
    with host_lock(call.deadline):
        identity.check_may_become(record)
        ledger.mend()
        # First, so that a host with any file of ours is known as ours.
        identity.save(record)
        for path, aside in (call.params["set_aside"] or {}).items():
            if not os.path.exists(aside):
                files.preserve(path, aside)
        for path in call.params["discard"]:
            staging.discard(path)
        files.make_directory(staging.STAGING_DIR, 0o700)
        for path, content in json.loads(call.params["contents"]).items():
            files.write(staging.path_for(path), content, 0o600)
        if call.params["trust"]:
            reconciler.ensure([trust.component(call.params["trust"])])
    return {"changed": True}
