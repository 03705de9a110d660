"""Merging the inventory's labels and taints into a Node, beside those that others set."""

from __future__ import annotations

import json

from ...errors import SlipwayError
from ..api.objects import Json, annotations_of

ANNOTATION = "slipway.k8s/managed"
FORMAT = 1
ROLE_KEYS = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/worker")


def marks(node: Json) -> Json:
    return {"labels": node["metadata"].get("labels") or {}, "taints": (node.get("spec") or {}).get("taints") or []}


def kept_marks(node: Json) -> tuple[dict[str, object], list[Json]]:
    """The labels and taints that the inventory once gave the node, apart from those of its roles."""
    our_labels, our_taints = _remembered(node)
    live = marks(node)
    return (
        {key: value for key, value in live["labels"].items() if key in our_labels and key not in ROLE_KEYS},
        [taint for taint in live["taints"] if _identity(taint) in our_taints and taint["key"] not in ROLE_KEYS],
    )


def marks_patch(node: Json, labels: dict[str, object], taints: list[Json]) -> Json | None:
    """A merge patch, or None when the node is as wanted. It replaces all taints, so it needs a version check."""
    our_labels, our_taints = _remembered(node)
    live = marks(node)

    label_changes: dict[str, str | None] = {key: None for key in our_labels - set(labels) if key in live["labels"]}
    label_changes.update({key: _text(it) for key, it in labels.items() if live["labels"].get(key) != _text(it)})

    wanted = {_identity(taint): _taint(taint) for taint in taints}
    merged, missing = [], dict(wanted)
    for taint in live["taints"]:
        if replacement := missing.pop(_identity(taint), None):
            merged.append(taint if _taint(taint) == replacement else replacement)
        elif _identity(taint) not in our_taints:
            merged.append(taint)
    merged += missing.values()

    if not label_changes and merged == live["taints"] and (our_labels, our_taints) == (set(labels), set(wanted)):
        return None
    memory = json.dumps({"format": FORMAT, "labels": sorted(labels), "taints": sorted(wanted)})
    metadata = {"labels": label_changes, "annotations": {ANNOTATION: memory if labels or wanted else None}}
    return {"metadata": metadata, "spec": {"taints": merged}}


def _remembered(node: Json) -> tuple[set[str], set[str]]:
    try:
        memory = json.loads(annotations_of(node)[ANNOTATION])
        if memory["format"] != FORMAT:
            name = node["metadata"]["name"]
            raise SlipwayError(f"The annotation {ANNOTATION} of node {name} has another format: use a newer Slipway.")
        return set(memory["labels"]), set(memory["taints"])
    except (KeyError, TypeError, ValueError):
        # Without a readable memory nothing counts as ours, so nothing is removed.
        return set(), set()


def _identity(taint: Json) -> str:
    return f"{taint['key']}:{taint['effect']}"


def _taint(given: Json) -> Json:
    value = _text(given.get("value"))
    return {"key": given["key"], "effect": given["effect"], **({"value": value} if value else {})}


def _text(value: object) -> str:
    """YAML turns an unquoted `true` or `2` into a boolean or a number; Kubernetes takes strings only."""
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)
