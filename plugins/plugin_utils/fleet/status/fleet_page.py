"""`fleet.html`: the overview as one page that needs no other file."""

from __future__ import annotations

import json
from pathlib import Path

from ...report import files
from .overview import FAILING, Json

NAME = "fleet.html"


def write(overview: Json, root: Path) -> None:
    data = {**overview, "failing": FAILING, "clusters": [_slim(entry, root) for entry in overview["clusters"]]}
    text = files.page("fleet", Path(__file__).with_name("page"), json.dumps(data, separators=(",", ":")))
    files.replace_file(root / NAME, text.encode())


def _slim(entry: Json, root: Path) -> Json:
    """People pass the page on, so it has no list of hosts. Its links work wherever the status folder is mounted."""
    status, report = entry["status"], Path(entry["status"]["report"])
    shown = {key: status[key] for key in ("current_version", "succeeded_at")}
    shown["problems"] = [{key: each[key] for key in ("title", "count", "last_at")} for each in status["problems"][-3:]]
    shown["report"] = str(report.relative_to(root)) if report.is_relative_to(root) else ""
    return {**entry, "status": shown}
