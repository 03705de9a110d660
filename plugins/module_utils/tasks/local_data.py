"""What this node's pods hold in emptyDir volumes, which an eviction deletes. Read-only."""

from __future__ import annotations

import glob
from typing import Any
from urllib.parse import urlencode

from .. import layout
from ..agents.api import FAILURES
from ..host import kubelet
from ..kube.objects import must_leave


def at_risk(node_name: str) -> list[str]:
    """The API is asked only if the disk has any such volume."""
    if not glob.glob(f"{layout.KUBELET_DIR}/pods/*/volumes/kubernetes.io~empty-dir/*"):
        return []
    query = urlencode({"resourceVersion": 0, "fieldSelector": f"spec.nodeName={node_name}"})
    try:
        pods = kubelet.api().call("GET", f"/api/v1/pods?{query}")
    except FAILURES:  # then it cannot be drained either
        return []
    return named_in(pods["items"])


def named_in(pods: list[dict[str, Any]]) -> list[str]:
    return [
        f"{pod['metadata']['namespace']}/{pod['metadata']['name']}: {volume['name']}"
        for pod in filter(must_leave, pods)
        for volume in pod["spec"].get("volumes") or []
        if "emptyDir" in volume
    ]
