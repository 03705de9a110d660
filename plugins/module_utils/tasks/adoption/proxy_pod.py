"""The node's label that keeps kubeadm's kube-proxy away. A kubelet may set it on its own Node."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote

from ...agents import api
from ...deadline import Deadline
from ...host.adoption import access
from ...kube.adoption.proxy import LABEL

PODS = "/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3Dkube-proxy&fieldSelector=spec.nodeName%3D"


def dismiss(reading: dict[str, Any], node: str, deadline: Deadline) -> None:
    """Its rules stay in the kernel, so Services answer until the next kube-proxy takes them over."""
    _settle(reading, node, "true", [], deadline, "kubeadm's kube-proxy to leave the node")


def recall(reading: dict[str, Any], node: str, deadline: Deadline) -> None:
    _settle(reading, node, None, ["Running"], deadline, "kubeadm's kube-proxy to be back on the node")


def _settle(
    reading: dict[str, Any], node: str, label: str | None, wanted: list[str], deadline: Deadline, awaited: str
) -> None:
    if not reading["has_proxy"]:
        return
    client = access.node_api(reading)

    def obstacle() -> str | None:
        try:
            client.call("PATCH", f"/api/v1/nodes/{quote(node)}", {"metadata": {"labels": {LABEL: label}}})
            pods = client.call("GET", PODS + quote(node))["items"]
        except api.FAILURES as error:
            return str(error)
        states = ["ending" if pod["metadata"].get("deletionTimestamp") else pod["status"]["phase"] for pod in pods]
        return None if states == wanted else f"its pod is {' and '.join(states) or 'not there'}"

    deadline.wait(awaited, obstacle)
