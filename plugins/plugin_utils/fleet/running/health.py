"""Judging what `status` has found at a cluster against what was wrong there before. No I/O."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from ...planning.checks import faults
from ...planning.checks.faults import Fault
from ...planning.operations.status import unready
from ..status.knowledge import Knowledge
from .sighting import Sighting

# Twice the longest pause that a kubelet makes before it starts a crashing container again.
QUIET_SECONDS = 600.0


@dataclass(frozen=True)
class Finding:
    new: list[str] = field(default_factory=list)
    old: dict[str, str] = field(default_factory=dict)
    # Hosts have fallen silent, and that explains all that is new.
    is_silence: bool = False


def of_cluster(seen: Sighting, known: Knowledge, is_as_run: bool, restarts_seconds: float) -> Finding:
    """Unless the inventory `is_as_run`, what `site` would change is no fault, but work that waits for its turn."""
    assert seen.status is not None
    # What `site` would do about a silent host, or refuse for it, adds nothing to that fault.
    has_drift = is_as_run and not seen.silent
    found = [Fault(**each) for each in seen.status["faults"] if has_drift or each["kind"] != faults.DRIFT]
    old = {fault.id: fault.text for fault in found if fault.id in known.old_faults}
    new = [fault for fault in found if fault.id not in old]
    workloads = seen.status["workloads"]
    if workloads is None and not any(fault.kind == faults.API for fault in new):
        new.append(Fault("workloads", faults.API, "The addons' workloads could not be read."))
    for workload in workloads or ():
        is_excused = workload["nodes"] and set(seen.silent_nodes).issuperset(workload["nodes"])
        kind = faults.SILENCE if is_excused else faults.SERVICE
        new += [Fault("", kind, text) for text in _troubles(workload, restarts_seconds)]
    return _finding(new, old)


def of_edge_nodes(seen: Sighting) -> Finding:
    """The rest of the cluster is somebody else's. A node that was not Ready before is no proof of anything either."""
    assert seen.status is not None
    found = [Fault(**each) for each in seen.status["faults"]]
    own = [fault for fault in found if fault.host in seen.edge or fault.kind == faults.API]
    new = [fault for fault in own if fault.kind in (faults.NODE, faults.SILENCE, faults.API) or "/answer" in fault.id]
    return _finding(new, {fault.id: fault.text for fault in own if fault not in new and fault.kind != faults.DRIFT})


def _finding(new: list[Fault], old: dict[str, str]) -> Finding:
    ordered = sorted(new, key=lambda fault: fault.kind == faults.SILENCE)
    return Finding([fault.text for fault in ordered], old, bool(new) and ordered[0].kind == faults.SILENCE)


def _troubles(workload: dict[str, Any], seconds: float) -> Iterator[str]:
    if workload["trouble"]:
        yield unready(workload)
    elif recent := [each for each in workload["restarts"] if each["seconds_ago"] < seconds]:
        yield (
            "{kind} {namespace}/{name} has been restarting: ".format(**workload)
            + "container {container} of {pod} ended {seconds_ago} s ago with status {exit_status} ({reason}), "
            "which was restart {count}".format(**recent[0])
        )


def restarts_seconds(known: Knowledge, ran_at: datetime | None, soak: float, now: datetime) -> float:
    """How far back a restart counts. Never into the run that brought the version, which may itself cause some."""
    start = now - timedelta(seconds=max(soak, QUIET_SECONDS))
    if ran_at and not known.vouched:
        start = min(start, ran_at)
    return (now - max(start, known.since or ran_at or now)).total_seconds()
