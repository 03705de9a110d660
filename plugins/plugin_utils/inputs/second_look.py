"""The files that a control-plane host was not asked for in its survey, since only other hosts could name them.

A host that joins while slipway_admission is unset gets the document that the others have kept, and needs its files.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..planning.specs import admission_specs
from ..run.run_state import RunState


def owed(state: RunState, servers: Iterable[str]) -> dict[str, list[str]]:
    """Host -> the paths to look for, for those that have any."""
    records = {host: record for host in servers if "survey" in (record := state.get("survey", host) or {})}
    named: set[str] = set()
    for record in records.values():
        kept = record["survey"]["kept"].get("kube-apiserver", {}).get("admission", {})
        named.update(record["admission_files"], admission_specs.referred(kept))
    unasked = {
        host: sorted(named.difference(record["admission_files"], record["survey"]["host"]["files"]))
        for host, record in records.items()
    }
    return {host: paths for host, paths in unasked.items() if paths}


def add(state: RunState, host: str, found: dict[str, Any]) -> None:
    """`found` is what `look_for` has answered."""
    record = state.get("survey", host)
    seen = record["survey"]["host"]
    seen["files"].update(found["files"])
    seen["references"].update(found["references"])
    seen["directories"] = sorted({*seen["directories"], *found["directories"]})
    state.put(record, "survey", host)
