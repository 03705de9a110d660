"""The reports and logs of a cluster's runs, and what they say of a failure."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from ...report import files
from ...settings.inventory import listing
from . import logs
from .cluster_status import Status
from .problems import without_secrets

LOG = "output.log"
MOST_CAUSES = 3


class Failure(NamedTuple):
    host: str
    text: str
    # The host did not answer, and the run had not changed it before.
    is_silence: bool


class Account(NamedTuple):
    failures: list[Failure]  # the earliest first
    changed: bool
    answered: bool  # some host has


def clear(output: Path) -> None:
    """Or a run that dies before it reports would be given the report of the one before."""
    output.mkdir(mode=0o700, exist_ok=True)
    for name in files.NAMES:
        (output / name).unlink(missing_ok=True)


def folder_for(runs: Path, started: datetime) -> Path:
    return runs / f"{started:%Y%m%dT%H%M%S.%fZ}"


def keep(folder: Path, output: Path) -> Path:
    """The page if there is one, or else the log."""
    for name in files.NAMES:
        if (output / name).exists():
            shutil.copy(output / name, folder / name)
    return folder / ("report.html" if (folder / "report.html").exists() else LOG)


def move(report: Path, folder: Path) -> Path:
    """The run's files take the place of those in `folder`."""
    shutil.rmtree(folder, ignore_errors=True)
    return report.parent.rename(folder) / report.name


def prune(runs: Path, status: Status) -> None:
    """The last ones stay, and those that the status links to."""
    linked = {Path(report).parent.name for report in (status.report, *(each.report for each in status.problems))}
    for folder in sorted(runs.glob("*"))[: -files.RUNS_KEPT]:
        if folder.name not in linked:
            shutil.rmtree(folder, ignore_errors=True)


def account(output: Path) -> Account | None:
    try:
        hosts = json.loads((output / "report.json").read_bytes())["hosts"]
    except (OSError, ValueError, KeyError):
        return None
    failed, changed, answered = [], False, False
    for host in hosts:
        was_changed = False
        for task in host["tasks"]:
            if task["outcome"] in ("failed", "unreachable", "timed_out"):
                failed.append(
                    (task["start"], Failure(host["name"], _text(task), _is_silence(task) and not was_changed))
                )
            was_changed |= bool(task.get("changed")) and not task.get("delegate")
            changed |= bool(task.get("changed"))
        outcomes = {task.get("cause") or task["outcome"] for task in host["tasks"] if not task.get("delegate")}
        answered |= bool(outcomes & {"succeeded", "failed"}) and (was_changed or "unreachable" not in outcomes)
    return Account([failure for _start, failure in sorted(failed)], changed, answered)


def _is_silence(task: dict[str, Any]) -> bool:
    is_survey = str(task["action"]).endswith("slipway.k8s.survey")
    return bool(task["outcome"] == "unreachable" or (is_survey and task["outcome"] == "timed_out"))


def _text(task: dict[str, Any]) -> str:
    said = "no_log hides why" if task.get("hidden") else task.get("msg") or task["outcome"]
    return f"{task['name']}: {said} {task.get('stderr', '')}".strip()


def cause(told: Account | None, log: str, secrets: Collection[str] = ()) -> str:
    """The first failures of the report; without any, what Ansible said last. Each is on one line."""
    if told and told.failures:
        by_cause: dict[str, set[str]] = {}
        # A host that is off may be no part of what went wrong.
        for failure in sorted(told.failures, key=lambda each: each.is_silence):
            by_cause.setdefault(failure.text, set()).add(failure.host)
        causes = [f"{listing(names)}: {text}" for text, names in by_cause.items()][:MOST_CAUSES]
    else:
        # Masked before it is cut, or the cut could leave a secret without what marks it as one.
        text = without_secrets(log, secrets, logs.LENGTH)
        errors = re.findall(r"^(?:\[ERROR\]:|ERROR!) (.+(?:\n.+)*)", text, re.MULTILINE)
        causes = errors[-MOST_CAUSES:] or ["\n".join(text.splitlines()[-5:])]
    # Some secrets are known by the lines around them.
    return "\n".join(" ".join(without_secrets(each, secrets, logs.LENGTH).split()) for each in causes)
