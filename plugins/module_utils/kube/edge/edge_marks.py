"""The labels and annotations by which OpenYurt knows a converted node."""

from __future__ import annotations

from ..api.objects import Json, annotations_of

EDGE_LABEL = "openyurt.io/is-edge-worker"
POOL_LABEL = "apps.openyurt.io/nodepool"
AUTONOMOUS = "node.beta.openyurt.io/autonomy"
# yurthub reads the first. yurt-manager takes the second where the first is not true, and 0 as unlimited.
AUTONOMY = {AUTONOMOUS: "true", "node.openyurt.io/autonomy-duration": "0"}


def patch(node: Json, mode: str, pool: str) -> Json | None:
    """Both labels at once: yurt-manager takes either alone as an order to convert or to revert."""
    converted = mode != "none"
    labels = {EDGE_LABEL: str(mode == "edge").lower(), POOL_LABEL: pool or mode}
    wanted = {
        "labels": {key: value if converted else None for key, value in labels.items()},
        # A duration of the operator's own stays.
        "annotations": {
            key: annotations_of(node).get(key, value) if mode == "edge" else None for key, value in AUTONOMY.items()
        },
    }
    changes = {
        part: {key: value for key, value in values.items() if (node["metadata"].get(part) or {}).get(key) != value}
        for part, values in wanted.items()
    }
    return {"metadata": changes} if any(changes.values()) else None
