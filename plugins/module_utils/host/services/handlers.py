"""What the API says of RuntimeClasses, as far as a node may ask it. Read-only."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any
from urllib.parse import quote

from ...agents import api
from . import kubelet

CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
SECONDS = 5


def survey(node_name: str, leaving: Collection[str]) -> dict[str, Any] | None:
    """Each class's handler, and the node's pods that use each handler in `leaving`. None if the API does not answer."""
    try:
        client = kubelet.api()
        classes = {
            each["metadata"]["name"]: each["handler"] for each in client.call("GET", CLASSES, None, SECONDS)["items"]
        }
        own = f"/api/v1/pods?fieldSelector={quote(f'spec.nodeName={node_name}')}"
        pods = client.call("GET", own, None, SECONDS)["items"] if leaving else []
    except api.FAILURES:
        return None
    users: dict[str, list[str]] = {}
    for pod in pods:
        name, has_ended = pod["spec"].get("runtimeClassName"), pod["status"].get("phase") in ("Succeeded", "Failed")
        if (handler := classes.get(name, name)) in leaving and not has_ended:
            users.setdefault(handler, []).append("{namespace}/{name}".format(**pod["metadata"]))
    return {"classes": classes, "users": users}
