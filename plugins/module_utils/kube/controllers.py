"""Whether a controller manager is at work. Without one, Services go on sending requests to an evicted pod."""

from __future__ import annotations

from datetime import datetime, timedelta

from ..deadline import Deadline
from .api.changes import Changes
from .api.client import Client
from .api.objects import Json
from .api.refusals import ApiError

LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager"
# A leader that is restarted or rebooted keeps its lease for 15 s.
PATIENCE_SECONDS = 45
# A new leader first has to start its controllers.
STARTING = timedelta(seconds=5)


def await_leader(client: Client, changes: Changes) -> None:
    """Only a warning if none comes, since a broken cluster's nodes must still be drained."""
    first = _lease(client)
    if not first:
        return
    patience = Deadline(min(PATIENCE_SECONDS, client.deadline.remaining() / 2))

    def obstacle() -> str | None:
        reason = why_idle(first, _lease(client))
        if reason and not patience.remaining():
            changes.warnings.append(
                f"No controller manager was seen to lead before the evictions: {reason}. "
                "If you have turned leader election off, delete the Lease kube-system/kube-controller-manager."
            )
            return None
        return reason

    client.wait("a controller manager to lead", obstacle)


def why_idle(earlier: Json, later: Json) -> str | None:
    """From two readings of the lease, so that no two clocks are compared."""
    if later.get("renewTime") in (None, earlier.get("renewTime")):
        return "its lease is not being renewed"
    if "acquireTime" in later and _time(later["renewTime"]) - _time(later["acquireTime"]) < STARTING:
        return "the leader has only just started"
    return None


def _lease(client: Client) -> Json:
    """Empty if there has never been an election, or without the right to read it."""
    try:
        return dict((client.get(LEASE, "reading the controller manager's lease") or {}).get("spec", {}))
    except ApiError as error:
        if error.status != 403:
            raise
        return {}


def _time(text: str) -> datetime:
    return datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%f%z")
