"""Kubernetes objects as plain values: identity, validity, the form that is applied, and order."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ...errors import SlipwayError

Json = dict[str, Any]

WAIT_ANNOTATION = "slipway.k8s/wait"
# One annotation per set, so that sets can share an object without taking turns at changing it.
SET_ANNOTATION_PREFIX = "set.slipway.k8s/"
# On a Helm hook: the occasion that it was started for.
RUN_ANNOTATION = "slipway.k8s/run"
# A key beside `kind`, never sent: the numbers of the object's `entry` and `file`, and the `variable` that listed it.
ORIGIN = "slipway.k8s/origin"
ADMISSION = "admissionregistration.k8s.io"
API_SERVICE = ("apiregistration.k8s.io", "APIService")
JOB = ("batch", "Job")
POD = ("", "Pod")
NAMESPACE = ("", "Namespace")
CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")
SECRET = ("", "Secret")
SERVER_METADATA = ("creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid")

_API_VERSION = re.compile(r"([a-z0-9][a-z0-9.-]*/)?[a-z0-9][a-z0-9-]*")
_PREREQUISITE_GROUPS = ("rbac.authorization.k8s.io", "scheduling.k8s.io", "storage.k8s.io", "node.k8s.io")
_API_EXTENSION_GROUPS = (ADMISSION, API_SERVICE[0])


@dataclass(frozen=True)
class Ref:
    """An object's identity. The version is how to reach it, and no part of what it is."""

    group: str
    kind: str
    namespace: str
    name: str
    version: str = field(compare=False)

    @classmethod
    def of(cls, body: Json) -> Ref:
        group, _, version = body["apiVersion"].rpartition("/")
        return cls(group, body["kind"], body["metadata"].get("namespace") or "", body["metadata"]["name"], version)

    @property
    def type(self) -> tuple[str, str]:
        return self.group, self.kind

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def annotations_of(body: Json) -> dict[str, str]:
    return body["metadata"].get("annotations") or {}


def is_awaited(body: Json) -> bool:
    return annotations_of(body).get(WAIT_ANNOTATION, "").lower() != "false"


def condition(body: Json, name: str) -> Json:
    conditions = (body.get("status") or {}).get("conditions") or []
    return next((each for each in conditions if each.get("type") == name), {})


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def stage(ref: Ref) -> int:
    """Objects are applied by rising stage, and pruned by falling stage."""
    if ref.type == NAMESPACE:
        return 0
    if ref.type == CRD:
        return 1
    if ref.group in _PREREQUISITE_GROUPS or (not ref.group and ref.kind not in ("Pod", "ReplicationController")):
        return 2
    if "." not in ref.group:
        return 3
    # A webhook comes after the workload that serves it, and before the custom resources that it checks.
    return 4 if ref.group in _API_EXTENSION_GROUPS else 5


def flatten(documents: Iterable[Any]) -> Iterator[Any]:
    """The objects in documents that may be sequences or `List` kinds."""
    for document in documents:
        if isinstance(document, list):
            yield from flatten(document)
        elif isinstance(document, dict) and _is_list_kind(document):
            # The items of a typed list, such as a PodList, may leave their type out.
            kind = document["kind"][: -len("List")]
            implied = {"apiVersion": document.get("apiVersion"), "kind": kind} if kind else {}
            items = document["items"] or []
            yield from flatten({**implied, **item} if isinstance(item, dict) else item for item in items)
        elif document is not None:
            yield document


def _is_list_kind(document: Json) -> bool:
    return str(document.get("kind")).endswith("List") and isinstance(document.get("items", 0), (list, type(None)))


def check(body: Any) -> None:
    """Refuse what cannot be a Kubernetes object. Values are never quoted: they may be a Secret's."""
    if not isinstance(body, dict):
        raise SlipwayError("this is not a Kubernetes object, which is a map with apiVersion, kind and metadata")
    if body.get("kind") == "Kustomization" and str(body.get("apiVersion")).startswith("kustomize.config.k8s.io"):
        raise SlipwayError("a Kustomization is not an API object; list its folder as {kustomization: PATH}")
    metadata = body["metadata"] if isinstance(body.get("metadata"), dict) else {}
    required = {"apiVersion": body.get("apiVersion"), "kind": body.get("kind"), "metadata.name": metadata.get("name")}
    for key, value in required.items():
        if not value or not isinstance(value, str):
            raise SlipwayError(f"{key} is missing or not a string")
    if not _API_VERSION.fullmatch(body["apiVersion"]):
        raise SlipwayError("apiVersion must look like v1 or apps/v1")
    if not isinstance(metadata.get("namespace") or "", str):
        raise SlipwayError("metadata.namespace is not a string; put it in quotes")
    ref = Ref.of(body)
    if any("/" in part or part in (".", "..") for part in (ref.name, ref.namespace)):
        raise SlipwayError(f"{ref}: a name or namespace cannot hold '/' or be '.' or '..'")
    maps = {f"metadata.{key}": metadata.get(key) for key in ("labels", "annotations")}
    if ref.type in (SECRET, ("", "ConfigMap")):
        maps.update({key: body.get(key) for key in ("data", "stringData")})
    for where, values in maps.items():
        _check_strings(ref, where, values or {})
    if ref.type == SECRET:
        _check_base64(ref, body.get("data") or {})


def _check_strings(ref: Ref, where: str, values: Any) -> None:
    if not isinstance(values, dict):
        raise SlipwayError(f"{ref}: {where} is not a map")
    for key, value in values.items():
        if value is not None and not isinstance(value, str):
            raise SlipwayError(f"{ref}: the value of {key} in {where} is not a string; put it in quotes")


def _check_base64(ref: Ref, data: Json) -> None:
    for key, value in data.items():
        try:
            base64.b64decode(re.sub(r"[\r\n]", "", value or ""), validate=True)
        except ValueError:
            raise SlipwayError(f"{ref}: the value of {key} in data is not base64; use stringData for text") from None


def applicable(body: Json, namespace: str) -> Json:
    """A copy without what the server owns, so that an exported object applies, and applies without change."""
    metadata = {key: value for key, value in body["metadata"].items() if key not in (*SERVER_METADATA, "namespace")}
    metadata["annotations"] = {
        key: value or "" for key, value in annotations_of(body).items() if not key.startswith(SET_ANNOTATION_PREFIX)
    }
    if namespace:
        metadata["namespace"] = namespace
    result = {**body, "metadata": metadata}
    result.pop("status", None)
    result.pop(ORIGIN, None)
    object_type = Ref.of(body).type
    if object_type == SECRET and result.get("stringData"):
        # Apply tracks keys by where they were sent: one sent as stringData would never be removed from data.
        encoded = {key: base64.b64encode((text or "").encode()).decode() for key, text in body["stringData"].items()}
        result["data"] = {**(body.get("data") or {}), **encoded}
        del result["stringData"]
    if object_type == ("rbac.authorization.k8s.io", "ClusterRole") and body.get("aggregationRule"):
        # A controller fills these in; forcing them would take them away on every run.
        result.pop("rules", None)
    return result


def must_leave(pod: Json) -> bool:
    """A daemon set's pod and a static pod belong to their node, and a finished one holds nothing."""
    owners = pod["metadata"].get("ownerReferences") or []
    bound = any(owner.get("controller") and owner["kind"] == "DaemonSet" for owner in owners)
    static = "kubernetes.io/config.mirror" in annotations_of(pod)
    return not (bound or static or pod.get("status", {}).get("phase") in ("Succeeded", "Failed"))
