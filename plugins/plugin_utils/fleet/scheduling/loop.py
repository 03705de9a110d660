"""One pass or many, and the result of the task."""

from __future__ import annotations

import itertools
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
from .decisions import State
from .passes import Pass
from .stopping import Stop


def reconcile(settings: FleetSettings, credentials: Credentials, dry: bool, display: Callable[[str], None]) -> Json:
    root, stop = Path(settings.fleet_status_dir), Stop()
    means = Means(settings, Store(root), Snapshots(root / "channels"), credentials, stop)

    def say(text: str) -> None:
        if not stop.unheard:
            display(text)

    with stop.deferring_signals():
        for number in itertools.count():
            current = Pass(means, dry, first=not number)
            status = overview.document(current.decisions() if dry else current.perform(say), datetime.now(UTC))
            if not dry:
                replace_json(root / "fleet.json", status)
            as_json = settings.fleet_format == "json"
            say(json.dumps(status) if as_json else f"{overview.table(status)}\nStatus folder: {root}")
            if dry or not settings.fleet_interval or (settings.fleet_operation and not current.unfinished()):
                break
            stop.wait(settings.fleet_interval)
            if stop.reason():
                break
    return _result(current, status, root, dry, stop.reason())


def _result(last: Pass, status: Json, root: Path, dry: bool, stopped_for: str) -> Json:
    """Without the clusters' entries, which Ansible would print in full on a failure."""

    def those(*states: State) -> list[str]:
        return [entry["id"] for entry in status["clusters"] if entry["state"] in states]

    failing, unfinished = those(*overview.FAILING), those(State.QUEUED, State.STOPPED)
    complaints = [f"These clusters have problems: {listing(failing)}."] if failing else []
    if stopped_for and unfinished:
        complaints.append(f"{stopped_for}, so these are left for the next pass: {listing(unfinished)}.")
    # No timer repeats an operation, so success must mean that it is done.
    if left := last.unfinished():
        complaints.append(f"The operation has yet to pass on {listing(left)}. The same command goes on with it.")
    return {
        "changed": bool(status["queue"] if dry else last.succeeded() or those(State.FAILED, State.STOPPED)),
        "fleet": {
            "counts": status["counts"],
            "queue": status["queue"],
            "succeeded": last.succeeded(),
            "failing": failing,
            "status_file": str(root / "fleet.json"),
        },
        **({"failed": True, "msg": " ".join(complaints)} if complaints and not dry else {}),
    }
