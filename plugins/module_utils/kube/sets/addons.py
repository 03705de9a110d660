"""The set that the `addons` module is given."""

from __future__ import annotations

import json

from ...entry import Call
from ...errors import SlipwayError
from ..api.objects import Json
from .apply import reconcile_set


def reconcile_addons(call: Call) -> Json:
    params = call.params
    objects = [] if params["state"] == "absent" else _objects(params)
    options = {name: params[name] for name in ("wait", "prune_protected", "keep")}
    return reconcile_set(call, params["name"], objects, **options)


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
