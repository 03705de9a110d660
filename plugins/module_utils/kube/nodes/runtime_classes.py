"""RuntimeClasses, and the labels that keep their pods to the nodes with the handler.

A class is there while any Node has its label. So a host that a run leaves out, or cannot reach, takes none away.
"""

from __future__ import annotations

import functools

from ...containerd_config import HANDLER_LABEL
from ...entry import Call
from ...errors import SlipwayError
from ..api.changes import Changes
from ..api.client import Client
from ..api.objects import Json
from ..sets.apply import reconcile_set
from ..sets.ownership import is_in_set

SET = "slipway-runtime-classes"
PATH = "/apis/node.k8s.io/v1/runtimeclasses"


def publish(call: Call) -> Json:
    """Each of `nodes` has its `name` and its `handlers`."""
    client, changes = Client(call), Changes(call.diff_mode)
    wanted = {node["name"]: set(node["handlers"]) for node in call.params["nodes"]}
    offered: set[str] = set().union(*wanted.values())
    with changes.told_on_failure():
        for node in list(client.items("/api/v1/nodes", "listing nodes")):
            name = node["metadata"]["name"]
            if name not in wanted:
                offered |= _handlers(node)
            elif client.amend(
                f"/api/v1/nodes/{name}", node, functools.partial(_patch, wanted[name]), f"labelling {name}"
            ):
                changes.note("update", f"the runtime labels of {name}", _labels(_handlers(node)), _labels(wanted[name]))
        live = {each["metadata"]["name"]: each for each in client.items(PATH, "listing RuntimeClasses")}
        foreign = {name: live[name] for name in sorted(offered & live.keys()) if not is_in_set(live[name], SET)}
        changes.include(reconcile_set(call, SET, [_class(name) for name in sorted(offered - foreign.keys())]))
        for name, theirs in foreign.items():
            _judge(name, theirs, changes)
    return changes.result()


def _handlers(node: Json) -> set[str]:
    labels = node["metadata"].get("labels") or {}
    return {key.removeprefix(HANDLER_LABEL) for key in labels if key.startswith(HANDLER_LABEL)}


def _labels(handlers: set[str]) -> Json:
    return {HANDLER_LABEL + name: "true" for name in sorted(handlers)}


def _patch(handlers: set[str], node: Json) -> Json | None:
    labels = {**dict.fromkeys(_labels(_handlers(node))), **_labels(handlers)}
    live = node["metadata"].get("labels") or {}
    return None if labels.items() <= live.items() else {"metadata": {"labels": labels}}


def _class(name: str) -> Json:
    return {
        "apiVersion": "node.k8s.io/v1",
        "kind": "RuntimeClass",
        "metadata": {"name": name},
        "handler": name,
        "scheduling": {"nodeSelector": _labels({name})},
    }


def _judge(name: str, theirs: Json, changes: Changes) -> None:
    if theirs["handler"] != name:
        raise SlipwayError(
            f"The RuntimeClass {name} is not Slipway's, and has the handler {theirs['handler']}. Delete it, or use "
            "another name in slipway_runtime_classes."
        )
    if not (theirs.get("scheduling") or {}).get("nodeSelector"):
        changes.warn(
            f"The RuntimeClass {name} is not Slipway's, so it is left alone, and its pods may go to nodes without the "
            f'handler. Delete it, or give it the nodeSelector `{HANDLER_LABEL}{name}: "true"`.'
        )
