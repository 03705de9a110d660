"""One pass or many, and the result of the task."""

from __future__ import annotations

import json
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from ...settings.fleet import FleetSettings
from ...settings.inventory import listing
from ..running.credentials import Credentials
from ..running.means import Means
from ..sources.snapshots import Snapshots
from ..status import overview
from ..status.overview import Json
from ..status.store import Store, replace_json
from .passes import Pass
from .priorities import State
from .stopping import Stop


def reconcile(settings: FleetSettings, credentials: Credentials, dry: bool, display: Callable[[str], None]) -> Json:
    root, stop = Path(settings.fleet_status_dir), Stop()
    means = Means(settings, Store(root), Snapshots(root / "channels"), credentials, stop)

    def say(text: str) -> None:
        if not stop.unheard:
            display(text)

    with stop.deferring_signals():
        while True:
            current = Pass(means, dry)
            status = overview.document(current.decisions() if dry else current.perform(say), datetime.now(UTC))
            if not dry:
                replace_json(root / "fleet.json", status)
            as_json = settings.fleet_format == "json"
            say(json.dumps(status) if as_json else f"{overview.table(status)}\nStatus folder: {root}")
            if dry or not settings.fleet_interval:
                break
            stop.wait(settings.fleet_interval)
            if stop.reason():
                break
    return _result(status, root, dry, stop.reason())


def _result(status: Json, root: Path, dry: bool, stopped_for: str) -> Json:
    """Without the clusters' entries, which Ansible would print in full on a failure."""

    def those(*states: State) -> list[str]:
        return [entry["id"] for entry in status["clusters"] if entry["state"] in states]

    failing, unfinished = those(*overview.FAILING), those(State.QUEUED, State.STOPPED)
    complaints = [f"These clusters have problems: {listing(failing)}."] if failing else []
    if stopped_for and unfinished:
        complaints.append(f"{stopped_for}, so these are left for the next pass: {listing(unfinished)}.")
    return {
        "changed": bool(status["queue"] if dry else those(State.SUCCEEDED, State.FAILED, State.STOPPED)),
        "fleet": {
            "counts": status["counts"],
            "queue": status["queue"],
            "succeeded": those(State.SUCCEEDED),
            "failing": failing,
            "status_file": str(root / "fleet.json"),
        },
        **({"failed": True, "msg": " ".join(complaints)} if complaints and not dry else {}),
    }
