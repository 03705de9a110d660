"""The fleet's status, as JSON and as a table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from ...report.text import printable
from ..scheduling.decisions import Decision, State, queue
from .cluster_status import FORMAT, to_json
from .problems import without_secrets

Json = dict[str, Any]

FAILING = (State.FAILED, State.BACKING_OFF, State.BROKEN, State.UNHEALTHY, State.UNREACHABLE)
_REASON_WIDTH = 160


def document(decisions: Sequence[Decision], now: datetime) -> Json:
    return {
        "format": FORMAT,
        "time": now.isoformat(),
        "counts": dict(Counter(each.state.value for each in decisions)),
        "queue": [each.cluster.id for each in queue(decisions)],
        "clusters": [_entry(each) for each in decisions],
    }


def table(overview: Json) -> str:
    """The queue first, in its order; below the table, the newest problem of each cluster that has one."""
    places = {name: place for place, name in enumerate(overview["queue"], 1)}
    entries = sorted(overview["clusters"], key=lambda entry: places.get(entry["id"], len(places) + 1))
    rows = [["CLUSTER", "ALIAS", "ENVIRONMENT", "CHANNEL", "LIFECYCLE", "VERSION", "STATE", "REASON"]]
    rows += [_row(entry, places.get(entry["id"])) for entry in entries]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines += [line for entry in entries for line in _trouble(entry)]
    counts = ", ".join(f"{count} {state}" for state, count in overview["counts"].items())
    return printable("\n".join([*lines, "", counts or "No clusters: no folder has a cluster.yml."]))


def _entry(decision: Decision) -> Json:
    cluster = decision.cluster
    known = cluster.record or cluster.status
    return {
        "id": cluster.id,
        "alias": cluster.record.alias if cluster.record else "",
        **{key: getattr(known, key) for key in ("account", "environment", "provider", "channel")},
        "state": decision.state.value,
        "reason": decision.reason and without_secrets(decision.reason),
        "target": to_json(decision.target),
        "status": to_json(cluster.status),
    }


def _row(entry: Json, place: int | None) -> list[str]:
    status, version = entry["status"], entry["status"]["current_version"]
    reason = entry["reason"].partition("\n")[0]
    return [
        entry["id"],
        *(entry[key] or "-" for key in ("alias", "environment", "channel")),
        status["lifecycle"] or "-",
        f"{(version['commit'] or version['channel'])[:7]}#{version['cluster'][:7]}" if version else "-",
        f"{entry['state']} {place}" if place else entry["state"],
        reason if len(reason) <= _REASON_WIDTH else reason[: _REASON_WIDTH - 3] + "...",
    ]


def _trouble(entry: Json) -> list[str]:
    problems = entry["status"]["problems"]
    if entry["state"] == State.BROKEN or (entry["state"] == State.FAILED and not problems):
        return ["", f"{entry['id']}: {entry['reason']}"]
    if not problems or entry["state"] == State.SKIPPED:
        return []
    newest = problems[-1]
    seen = f"  Count {newest['count']}, first at {newest['first_at'][:19]}Z."
    return [
        "",
        f"{entry['id']}: {newest['title']}",
        seen + (f" Report: {newest['report']}" if newest["report"] else ""),
    ]
