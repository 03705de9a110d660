"""Collecting for `diagnose`, and writing its archive. In between, what each host has given lies sealed on the disk."""

from __future__ import annotations

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError

from ...module_utils.errors import SlipwayError
from ...module_utils.tasks.diagnosis import dossier
from ...module_utils.tasks.diagnosis.scrubbing import Known, scrub, with_remains
from ..actions.base import Json, required
from ..actions.carrier import Carrier
from ..declarations import CLUSTER
from ..diagnosis import archive, summary
from ..run.controller_process import is_awx_job

UNKNOWN_SECRETS = "The cluster's Secrets were not all read ({}), so one that a log quotes may be in the archive."


def collect(run: Carrier, arguments: Json) -> Json:
    """None of it goes into the task's result, which Ansible would keep in memory and show to callbacks."""
    if not run.check_mode:
        run.grace = 15  # it has nothing to undo
        try:
            result = required(run.call(arguments))
            run.sealed.put(result["packed"], "dossier", run.due.owner)
            notes = {name: result.get(name) for name in ("findings", "values", "values_fault")}
        except (SlipwayError, AnsibleError) as error:
            notes = {"fault": str(error).strip()}
        run.sealed.put(notes, "notes", run.due.owner)
    return {"changed": False}


def write(run: Carrier, arguments: Json) -> Json:
    case, folder, now = run.sealed.get("case"), Path(arguments["folder"]), datetime.now(UTC)
    of_api = run.sealed.get("notes", CLUSTER) or {}
    with run.bounded("writing the archive"):
        known = Known(with_remains([*case["secrets"], *(of_api.get("values") or ())]), arguments["names"])
        sections = {
            title: summary.merged((scrub(each, known) for each in findings), set(case["hosts"]))
            for title, findings in _findings(run, case, arguments, of_api).items()
        }
        short, whole = (summary.page(scrub(case["heading"], known), sections, is_short) for is_short in (True, False))
        run.say(short)
        if run.check_mode:
            hosts = len(arguments["hosts"])
            run.say(
                f"Without --check, it would ask {hosts} host{'s' * (hosts != 1)}, and write an archive in {folder}."
            )
            return {"changed": False}
        first = {"summary.txt": short, "findings.txt": whole}
        try:
            path = archive.write(folder, now, _members(run, first, case["pages"], arguments["hosts"], known))
        except OSError as error:
            raise SlipwayError(f"No archive was written: {error}. Name another slipway_output_dir.") from None
    if is_awx_job():
        run.warn("An AWX job's files go when it ends, unless slipway_output_dir is on the jobs' volume.")
    run.say(f"Archive: {path}\nIt holds addresses, names and logs. Read it before you publish it.")
    return {"changed": False, "path": str(path)}


def _findings(run: Carrier, case: Json, arguments: Json, of_api: Json) -> dict[str, list[str]]:
    causes, gaps = [], list(case["gaps"])
    for host in () if run.check_mode else arguments["hosts"]:
        notes = run.sealed.get("notes", host) or {"fault": "the run did not get to it"}
        causes += [f"{host}: {finding}" for finding in notes.get("findings", ())]
        gaps += [f"{host}: nothing was collected: {notes['fault']}"] if "fault" in notes else []
    if not run.check_mode:
        if "values" not in of_api:
            gaps.insert(0, f"The API's objects and events: {of_api.get('fault', 'no API server was asked')}")
        if fault := of_api.get("values_fault", "the API did not answer"):
            gaps.insert(0, UNKNOWN_SECRETS.format(fault))
    return {
        # What `site` would change is mostly the effect of the others.
        "What looks wrong": sorted([*case["first"], *causes, *case["wrong"]], key=lambda each: "`site` would" in each),
        "Why `site` would refuse": case["refusals"],
        summary.WARNINGS: case["warnings"],
        "What is missing here": gaps,
    }


def _members(
    run: Carrier, first: dict[str, str], pages: dict[str, str], hosts: list[str], known: Known
) -> Iterator[archive.Member]:
    yield from (((name,), text) for name, text in first.items())
    for name, text in pages.items():
        is_json = name.endswith(".json")
        shown = json.dumps(_scrubbed(json.loads(text), known), indent=1) if is_json else scrub(text, known)
        yield (name,), shown.rstrip() + "\n"
    for owner in (CLUSTER, *hosts):
        if packed := run.sealed.get("dossier", owner):
            folder = ("api",) if owner == CLUSTER else ("hosts", owner)
            # The host has scrubbed them of all that it can know.
            yield from (((*folder, name), known.hide(text)) for name, text in dossier.unpacked(packed).items())


def _scrubbed(value: Any, known: Known) -> Any:
    if isinstance(value, dict):
        return {key: _scrubbed(inner, known) for key, inner in value.items()}
    if isinstance(value, list):
        return [_scrubbed(inner, known) for inner in value]
    return scrub(value, known) if isinstance(value, str) else value
