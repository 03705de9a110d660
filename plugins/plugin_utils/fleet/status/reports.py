"""Each run's report and output, kept as long as the cluster's status links to them."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from ...report import files
from ...settings.inventory import listing
from .cluster_status import Status
from .problems import without_secrets

LOG_LENGTH = 4_000_000
MOST_CAUSES = 3


def clear(output: Path) -> None:
    """Or a run that dies before it reports would be given the report of the one before."""
    output.mkdir(mode=0o700, exist_ok=True)
    for name in files.NAMES:
        (output / name).unlink(missing_ok=True)


def keep(runs: Path, started: datetime, output: Path, log: str, secrets: Iterable[str]) -> Path:
    """The page if there is one, or else the log."""
    folder = runs / f"{started:%Y%m%dT%H%M%S.%fZ}"
    folder.mkdir(parents=True)
    (folder / "output.log").write_text(without_secrets(log, secrets, LOG_LENGTH) + "\n", "utf-8")
    for name in files.NAMES:
        if (output / name).exists():
            shutil.copy(output / name, folder / name)
    return folder / ("report.html" if (folder / "report.html").exists() else "output.log")


def prune(runs: Path, status: Status) -> None:
    linked = {Path(report).parent.name for report in (status.report, *(each.report for each in status.problems))}
    for folder in runs.glob("*"):
        if folder.name not in linked:
            shutil.rmtree(folder, ignore_errors=True)


def cause(output: Path, log: str) -> str:
    """The first failures of the report; without any, what Ansible said last."""
    if failures := _failures(output / "report.json"):
        return "\n".join(failures[:MOST_CAUSES])
    # Masked before it is cut, or the cut could leave a secret without what marks it as one.
    text = without_secrets(log, limit=LOG_LENGTH)
    errors = re.findall(r"^(?:\[ERROR\]:|ERROR!) (.+(?:\n.+)*)", text, re.MULTILINE)
    return "\n".join(errors[-MOST_CAUSES:] or text.splitlines()[-5:])


def _failures(report: Path) -> list[str]:
    try:
        hosts = json.loads(report.read_bytes())["hosts"]
    except (OSError, ValueError):
        return []
    failed = [
        (task["start"], host["name"], f"{task['name']}: {task.get('msg') or task['outcome']} {task.get('stderr', '')}")
        for host in hosts
        for task in host["tasks"]
        if task["outcome"] in ("failed", "unreachable", "timed_out")
    ]
    by_cause: dict[str, set[str]] = {}
    for _start, host, text in sorted(failed):
        by_cause.setdefault(text.strip(), set()).add(host)
    return [f"{listing(names)}: {text}" for text, names in by_cause.items()]
