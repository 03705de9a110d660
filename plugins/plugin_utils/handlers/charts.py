"""Giving the module `addons` its charts. helm is fetched, and sent to a host, only once a release must change."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable, Mapping, Sequence

from ...module_utils.errors import SlipwayError
from ..actions.base import Action, Json, as_result
from ..artifacts.releases import ARCHITECTURES
from ..artifacts.tools import Tools

# For the first sight of the cluster, for one after another run has had its turn, and to do the work.
CALLS_AT_MOST = 3
# Beyond that of any module, for helm to end and for a rollback.
GRACE_SECONDS = 60


def call_with_helm(
    run: Action,
    call: Callable[[Json], Json],
    arguments: Json,
    *,
    entries: Sequence[Mapping[str, object]],
    charts: Sequence[Json],
    tools: Callable[[], Tools],
    is_here: bool,
) -> Json:
    """`is_here`: the module's code runs in this process, and so can use the controller's files."""
    sources = {chart["position"]: chart["archive"] for chart in charts}
    sent = dict(sources) if is_here else {}
    run.grace = Action.grace + GRACE_SECONDS * bool(charts)
    for _call in range(CALLS_AT_MOST):
        if charts or any(entry["after"] for entry in entries):
            placed = [{**chart, "archive": sent.get(chart["position"], "")} for chart in charts]
            arguments = {**arguments, "order": json.dumps({"entries": entries, "charts": placed})}
        result = as_result(functools.partial(call, arguments))
        if not (lacks := result.pop("lacks", None)):
            break
        try:
            arguments = {**arguments, "helm": arguments.get("helm") or _helm(run, tools(), lacks["machine"], is_here)}
        except SlipwayError as error:
            if arguments.get("state") != "absent":
                raise
            return _without_helm(call, arguments, error)
        sent.update({position: _send(run, sources[position], f"{position}.tgz") for position in lacks["charts"]})
    return result


def _helm(run: Action, tools: Tools, machine: str, is_here: bool) -> str:
    if machine not in ARCHITECTURES:
        raise SlipwayError(f"{run.target}'s architecture is {machine}, but Slipway has helm for amd64 and arm64.")
    with run.bounded("fetching helm"):
        source = tools.program("helm", ARCHITECTURES[machine]).source
    return source if is_here else _send(run, source, "helm")


def _send(run: Action, source: str, name: str) -> str:
    """Into the task's temporary folder, so that nothing of it stays on the host."""
    path = f"{run.remote_folder()}/{name}"
    with run.bounded(f"sending {os.path.basename(source)}"):
        run._transfer_file(source, path)
    return path


def _without_helm(call: Callable[[Json], Json], arguments: Json, cause: SlipwayError) -> Json:
    """A cluster that is taken down must not keep its other addons for lack of a program."""
    result = call({**arguments, "without_helm": True})
    return {**result, "failed": True, "msg": f"{result.get('msg', '')} The releases were not removed: {cause}".strip()}
