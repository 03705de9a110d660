"""What an eviction would lose for good: a pod that nothing brings back, and data on the node's disk."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Callable, Optional
from urllib.parse import quote

from ..api.objects import Json, annotations_of

PROOF_LABEL = "slipway.k8s/proof"
ROOT_CA = "kube-root-ca.crt"
WAY_OUT = "Move or delete them, or set slipway_drain_force to true to let them go."

# A path -> its object, or None if there is none.
Read = Callable[[str], Optional[Json]]


def name_of(pod: Json) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def controller_of(pod: Json) -> Json:
    return next((each for each in pod["metadata"].get("ownerReferences") or [] if each.get("controller")), {})


def local_volumes(pod: Json) -> list[str]:
    return [volume["name"] for volume in pod["spec"].get("volumes") or [] if "emptyDir" in volume]


def mounts_ca(pod: Json) -> bool:
    volumes = pod["spec"].get("volumes") or []
    sources = (each for volume in volumes for each in volume.get("projected", {}).get("sources", [volume]))
    return any(each.get("configMap", {}).get("name") == ROOT_CA for each in sources)


def irreplaceable(pods: Iterable[Json], read: Read) -> list[Json]:
    """Those that are at work, and that no controller would start again."""
    exists: dict[str, bool] = {}

    def has_controller(pod: Json) -> bool:
        owner = controller_of(pod)
        if owner and owner["uid"] not in exists:
            exists[owner["uid"]] = _exists(owner, pod["metadata"]["namespace"], read)
        return bool(owner) and exists[owner["uid"]]

    return [pod for pod in pods if _counts(pod) and not has_controller(pod)]


def _counts(pod: Json) -> bool:
    metadata = pod["metadata"]
    is_over = metadata.get("deletionTimestamp") or pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
    is_proof = metadata["namespace"] == "kube-system" and PROOF_LABEL in (metadata.get("labels") or {})
    return not (is_over or is_proof or "kubernetes.io/config.mirror" in annotations_of(pod))


def _exists(owner: Json, namespace: str, read: Read) -> bool:
    """Kubernetes itself deletes the pods of a controller that is gone, unless its kind has gone too."""
    group = owner["apiVersion"].rpartition("/")[0]
    if "." not in group:
        return True
    for version in (read(f"/apis/{quote(group)}") or {}).get("versions") or []:
        root = f"/apis/{version['groupVersion']}"
        served = (read(root) or {}).get("resources") or []
        if any(each["kind"] == owner["kind"] and "/" not in each["name"] for each in served):
            return True
    return False
