"""The set that the `addons` module is given."""

from __future__ import annotations

import json

from ...entry import Call
from ...errors import SlipwayError
from ..api.changes import Changes
from ..api.client import Client
from ..api.objects import Json
from ..charts.model import Chart
from ..sets.apply import check_name, reconcile_set
from ..sets.members import checked
from . import ordered
from .roster import releases_of


def reconcile_addons(call: Call) -> Json:
    params = call.params
    name, is_absent = params["name"], params["state"] == "absent"
    objects = [] if is_absent else _objects(params)
    check_name(name)
    bodies, (charts, entries) = checked(name, objects), ([], []) if is_absent else _order(params)
    client, changes = Client(call), Changes(call.diff_mode)
    with changes.told_on_failure():
        found = releases_of(client, changes, name, bool(charts))
        if not (charts or found or any(entry["after"] for entry in entries)):
            options = {option: params[option] for option in ("wait", "prune_protected", "keep")}
            changes.include(result := reconcile_set(call, name, bodies, **options))
            return changes.result(spared=result["spared"])
        after = {entry["position"]: tuple(entry["after"]) for entry in entries}
        listing = ordered.Listing(bodies, charts, after, {entry["position"]: entry["label"] for entry in entries})
        spared = ordered.reconcile(call, client, changes, listing, found)
    return changes.result(spared=[str(ref) for ref in spared])


def _order(params: Json) -> tuple[list[Chart], list[Json]]:
    try:
        given = json.loads(params["order"] or '{"charts": [], "entries": []}')
        return [Chart.of(each) for each in given["charts"]], list(given["entries"])
    except (ValueError, TypeError, KeyError):
        raise SlipwayError("'order' is for the action plugin to fill in.") from None


def _objects(params: Json) -> list[Json]:
    if params["manifests"]:
        raise SlipwayError("The manifests were not read on the controller: call the module as slipway.k8s.addons.")
    if params["objects"] is None:
        # Silence must not read as an empty set, which would prune everything.
        if params["manifests"] is None:
            raise SlipwayError("Give 'manifests', or 'state: absent' to remove the set.")
        return []
    try:
        objects = json.loads(params["objects"])
    except ValueError:
        objects = None
    if not isinstance(objects, list):
        raise SlipwayError("'objects' must be a JSON list.")
    return objects
