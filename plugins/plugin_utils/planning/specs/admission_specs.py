"""The admission plugins that the API server is given: the operator's, with Pod Security among them."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Mapping
from typing import Any

from ....module_utils import layout
from ....module_utils.components.pieces.api_documents import POD_SECURITY
from ...settings.api_documents import pod_security
from ...settings.variables import ClusterSettings

# Slipway's own pods run there, and some need the host: Calico's, the hub's, and those of the `job` connection.
OWN_NAMESPACE = "kube-system"
NETWORK_NAMESPACES = {"flannel": ("kube-flannel",)}


def pod_security_level(settings: ClusterSettings) -> str:
    """What Slipway enforces in a namespace that has no label of its own."""
    implied = "restricted" if settings.hardening == "cis" else "privileged"
    return str(settings.pod_security.get("defaults", {}).get("enforce", implied))


def plugins(settings: ClusterSettings) -> list[dict[str, Any]]:
    """A PodSecurity entry of the operator's is left as it is."""
    theirs = list(settings.admission.get("plugins", []))
    ours = None if any(each["name"] == POD_SECURITY for each in theirs) else _pod_security(settings)
    return [*theirs, {"name": POD_SECURITY, "configuration": ours}] if ours else theirs


def _own_namespaces(settings: ClusterSettings) -> set[str]:
    return {OWN_NAMESPACE, *NETWORK_NAMESPACES.get(settings.network, ())}


def _pod_security(settings: ClusterSettings) -> dict[str, Any] | None:
    """None if that is how Kubernetes is anyway."""
    given, exemptions = settings.pod_security.get("defaults", {}), settings.pod_security.get("exemptions", {})
    # Only pods are refused, so without a warning a Deployment would be accepted in silence and never run.
    defaults = {**dict.fromkeys(pod_security.MODES, pod_security_level(settings)), **given}
    if version := given.get("enforce-version"):
        defaults = {"warn-version": version, "audit-version": version, **defaults}
    if not exemptions and all(defaults[mode] == "privileged" for mode in pod_security.MODES):
        return None
    namespaces = sorted({*_own_namespaces(settings), *exemptions.get("namespaces", ())})
    return {
        "apiVersion": pod_security.DOCUMENT.api_versions[0],
        "kind": pod_security.DOCUMENT.kind,
        "defaults": defaults,
        "exemptions": {**exemptions, "namespaces": namespaces},
    }


def referred(admission: Mapping[str, Any]) -> list[str]:
    """The files on the host that it names. A plugin's counts from the document's folder, a kubeconfig from the root."""
    paths: list[str] = []
    for plugin in admission.get("plugins", []):
        paths += [posixpath.join(layout.CONFIG_DIR, plugin["path"])] if "path" in plugin else []
        paths += [posixpath.join("/", path) for path in _kubeconfigs(plugin.get("configuration"))]
    return sorted({posixpath.normpath(path) for path in paths})


def _kubeconfigs(value: Any) -> Iterator[str]:
    for name, item in value.items() if isinstance(value, Mapping) else ():
        yield from [item] if name == "kubeConfigFile" and item and isinstance(item, str) else _kubeconfigs(item)
