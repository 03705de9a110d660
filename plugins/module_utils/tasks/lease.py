"""Taking, renewing and releasing the lease."""

from __future__ import annotations

from typing import Any

from ..entry import Call
from ..host.records import lease
from ..host.system.lock import LEASE_PATH, between_renewals, host_lock


def keep(call: Call) -> dict[str, Any]:
    # A host that the run has cleaned is not to get even the lock file.
    if not call.check_mode and (call.params["state"] == "present" or lease.load()):
        with between_renewals(call.deadline), host_lock(call.deadline, LEASE_PATH):
            if call.params["state"] == "present":
                lease.take(call.params["holder"], call.params["seconds"], call.params["seen"] or "")
            else:
                lease.release(call.params["holder"])
    return {"changed": False}
