"""One pass or many, and the result of the task."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ...settings.fleet import FleetSettings
from ...settings.inventory import listing
from ..preview import previewing
from ..running.credentials import Credentials
from ..running.means import Means
from ..sources.snapshots import Snapshots
from ..status import fleet_page, overview, table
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
            current, status = _previewed(means) if dry else _performed(Pass(means, dry, first=not number), root, say)
            as_json = settings.fleet_format == "json"
            say(json.dumps(status) if as_json else f"{table.table(status)}\nStatus folder: {root}")
            if notice := current.notice():
                say(notice)
            if dry or not settings.fleet_interval or (settings.fleet_operation and not current.unfinished()):
                break
            stop.wait(settings.fleet_interval)
            if stop.reason():
                break
    return _result(current, status, root, dry, stop.reason())


def _previewed(means: Means) -> tuple[Pass, Json]:
    with means.snapshots.scratch() as snapshots:
        means = replace(means, snapshots=snapshots)
        current = Pass(means, dry=True)
        return current, previewing.document(current, means)


def _performed(current: Pass, root: Path, say: Callable[[str], None]) -> tuple[Pass, Json]:
    status = overview.document(current.perform(say), current.stages(), current.heads, datetime.now(UTC))
    replace_json(root / "fleet.json", status)
    fleet_page.write(status, root)
    return current, status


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
    if dry:
        faulty = status["preview"]["faulty"]
        complaints = (
            [f"A pass would refuse these clusters, for the reasons above: {listing(faulty)}."] if faulty else []
        )
    return {
        "changed": bool(status["queue"] if dry else last.succeeded() or those(State.FAILED, State.STOPPED)),
        "fleet": {
            "counts": status["counts"],
            "queue": status["queue"],
            "succeeded": last.succeeded(),
            "failing": failing,
            "status_file": str(root / "fleet.json"),
        },
        **({"failed": True, "msg": " ".join(complaints)} if complaints else {}),
    }
