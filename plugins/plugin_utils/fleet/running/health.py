"""Judging what `status` has found at a cluster against what was wrong there before. No I/O."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Any

from ...planning.checks import faults
from ...planning.checks.faults import Fault
from ...planning.operations.status import unready
from ..status.knowledge import Knowledge
from .sighting import Sighting

# Twice the longest pause that a kubelet makes before it starts a crashing container again.
QUIET_SECONDS = 600.0


class Drift(Enum):
    """What it means that `site` would change something."""

    FAULT = auto()  # a run has just succeeded, and so should have left nothing
    DUE = auto()  # it has come since, as with a newer Slipway, and the next resync sees to it
    EXPECTED = auto()  # an edit waits for its run


@dataclass(frozen=True)
class Finding:
    new: list[str] = field(default_factory=list)
    old: dict[str, str] = field(default_factory=dict)
    drift: list[str] = field(default_factory=list)  # also among `new`, if it is a fault
    # Hosts have fallen silent, and that explains all that is new.
    is_silence: bool = False


def of_cluster(seen: Sighting, known: Knowledge, drift: Drift, counts: Callable[[datetime], bool]) -> Finding:
    """`counts` says whether a restart at that time does."""
    assert seen.status is not None
    found = [Fault(**each) for each in seen.status["faults"]]
    # What `site` would do about a silent host, or refuse for it, adds nothing to that fault.
    drifting = [each for each in found if each.kind == faults.DRIFT and drift is not Drift.EXPECTED and not seen.silent]
    found = [each for each in found if each.kind != faults.DRIFT]
    old = {fault.id: fault.text for fault in found if fault.id in known.old_faults}
    new = [fault for fault in found if fault.id not in old] + (drifting if drift is Drift.FAULT else [])
    workloads, at = seen.status["workloads"], datetime.fromisoformat(seen.at)
    if workloads is None and not any(fault.kind == faults.API for fault in new):
        new.append(Fault("workloads", faults.API, "The addons' workloads could not be read."))
    for workload in workloads or ():
        new += _troubles(workload, set(seen.silent_nodes), lambda ago: counts(at - timedelta(seconds=ago)))
    return _finding(new, old, [fault.text for fault in drifting])


def of_edge_nodes(seen: Sighting) -> Finding:
    """The rest of the cluster is somebody else's. A node that was not Ready before is no proof of anything either."""
    assert seen.status is not None
    found = [Fault(**each) for each in seen.status["faults"]]
    own = [fault for fault in found if fault.host in seen.edge or fault.kind == faults.API]
    new = [fault for fault in own if fault.kind not in (faults.SERVICE, faults.DRIFT)]
    return _finding(new, {fault.id: fault.text for fault in own if fault.kind == faults.SERVICE}, [])


def _finding(new: list[Fault], old: dict[str, str], drift: list[str]) -> Finding:
    ordered = sorted(new, key=lambda fault: fault.kind == faults.SILENCE)
    return Finding([fault.text for fault in ordered], old, drift, bool(new) and ordered[0].kind == faults.SILENCE)


def _troubles(workload: dict[str, Any], silent_nodes: set[str], counts: Callable[[int], bool]) -> Iterator[Fault]:
    """A node that is off excuses its own pods, but not the crashes of the others."""
    is_excused = workload["nodes"] and silent_nodes.issuperset(workload["nodes"])
    if workload["trouble"]:
        yield Fault("", faults.SILENCE if is_excused else faults.SERVICE, unready(workload))
    recent = [each for each in workload["restarts"] if counts(each["seconds_ago"])]
    if recent and (is_excused or not workload["trouble"]):
        text = (
            "{kind} {namespace}/{name} has been restarting: container {container} of {pod} ended {seconds_ago} s ago "
            "with status {exit_status} ({reason}), which was restart {count}"
        )
        yield Fault("", faults.SERVICE, text.format(**workload, **recent[0]))


def restart_counts(known: Knowledge, ran_at: datetime | None, soak: float, now: datetime, at: datetime) -> bool:
    """Not before the version's run has ended, nor during a later one that changed a host, which may cause some."""
    start = now - timedelta(seconds=max(soak, QUIET_SECONDS))
    if ran_at and not known.vouched:
        start = min(start, ran_at)
    runs = (map(datetime.fromisoformat, span) for span in known.disturbances.items())
    return at > max(start, known.since or ran_at or now) and not any(begun <= at <= ended for begun, ended in runs)
