"""The fleet's overview for a terminal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from ...report.text import printable
from ...settings.inventory import listing
from .overview import FAILING, Json

_REASON_WIDTH = 160
_HEADS = "CLUSTER ALIAS ENVIRONMENT CHANNEL LIFECYCLE VERSION KUBERNETES HEALTH CONTACT CERTIFICATES STATE REASON"
_UNITS = (("d", 86400), ("h", 3600), ("m", 60))


def table(overview: Json) -> str:
    """The queue first, in its order. Below it are the stages, and the cause of each trouble in full."""
    now = datetime.fromisoformat(overview["time"])
    places = {name: place for place, name in enumerate(overview["queue"], 1)}
    entries = sorted(overview["clusters"], key=lambda entry: places.get(entry["id"], len(places) + 1))
    lines = _aligned([_HEADS.split(), *(_row(entry, places.get(entry["id"]), now) for entry in entries)])
    if stages := overview["stages"]:
        heads = ["CHANNEL", "VERSION", "ENVIRONMENT", "PASSED", "FAILURES", "STAGE", "REASON"]
        lines += ["", *_aligned([heads, *map(_stage, stages)])]
    troubled = defaultdict(list)
    for entry in entries:
        for text in _trouble(entry):
            troubled[text].append(entry["id"])
    lines += [f"\n{listing(names, 20)}: {text}" for text, names in troubled.items()]
    counts = ", ".join(f"{count} {state}" for state, count in overview["counts"].items())
    lines += ["", counts or "No clusters: no folder has a cluster.yml."]
    if (preview := overview.get("preview")) and preview["unread"]:
        lines.append(
            f"The inventories of {preview['read']} clusters were read. {preview['unread']} more are unchanged."
        )
    return printable("\n".join(lines))


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _row(entry: Json, place: int | None, now: datetime) -> list[str]:
    status, known, version = entry["status"], entry["knowledge"], entry["status"]["current_version"]

    def aged(text: str, key: str, beside: str = "") -> str:
        """An age that the row already shows is left out."""
        age = _relative(known[key], now)
        return f"{text} ({age})" if age and not (beside and age == _relative(known[beside], now)) else text

    running, expiry = ", ".join(known["kubernetes"]), _relative(known["certificate_expiry"], now)
    kubernetes = running and aged(running, "seen_at", "contact_at")
    if upgrade := entry["upgrade"]:
        kubernetes = f"{upgrade['from']} \u2192 {upgrade['to']}".lstrip()
    cells = [
        *(entry[key] for key in ("id", "alias", "environment", "channel")),
        status["lifecycle"],
        version and f"{(version['commit'] or version['channel'])[:7]}#{version['cluster'][:7]}",
        kubernetes,
        known["checked_at"] and aged(known["health"], "checked_at", "contact_at"),
        _relative(known["contact_at"], now),
        expiry and aged(f"expired {expiry}" if expiry.endswith("ago") else f"expire {expiry}", "seen_at", "contact_at"),
        f"{entry['state']} {place}" if place else entry["state"],
    ]
    return [*(_line(cell or "-") for cell in cells), _shortened(entry["reason"])]


def _stage(stage: Json) -> list[str]:
    return [
        stage["channel"] or "-",
        (stage["commit"] or stage["version"])[:7] if stage["channel"] else stage["version"],
        stage["environment"] or "-",
        f"{stage['passed']} of {stage['clusters']}",
        f"{stage['failures']} of {stage['budget']}",
        stage["state"],
        _shortened("; ".join(filter(None, [stage["reason"], stage["released"] and f"released {stage['released']}"]))),
    ]


def _trouble(entry: Json) -> Iterator[str]:
    problems = entry["status"]["problems"]
    if entry["state"] == "broken" or (entry["state"] in FAILING and not problems):
        yield entry["reason"]
    elif problems and entry["state"] != "skipped":
        newest = problems[-1]
        report = f" Report: {newest['report']}" if newest["report"] else ""
        yield f"{newest['title']}\n  Count {newest['count']}, first at {newest['first_at'][:19]}Z.{report}"


def _line(text: Any) -> str:
    return " ".join(printable(str(text)).split())


def _shortened(reason: str) -> str:
    """In the middle, since the cause often comes last."""
    line, half = _line(reason), (_REASON_WIDTH - 5) // 2
    return line if len(line) <= _REASON_WIDTH else f"{line[:half]} ... {line[-half:]}"


def _relative(moment: str | None, now: datetime) -> str:
    if not moment:
        return ""
    ahead = (datetime.fromisoformat(moment) - now).total_seconds()
    span = next((f"{abs(ahead) // size:.0f}{unit}" for unit, size in _UNITS if abs(ahead) >= size), "<1m")
    return f"in {span}" if ahead > 0 else f"{span} ago"
