"""The container runtime and its registries."""

from __future__ import annotations

import re
from typing import Any

from ....module_utils import layout
from ...settings import registries, values
from ...settings.inventory import parse_variable
from .items import Item
from .section import Section

CONTAINERD, DOCKER, ISULAD = "containerd", "docker", "isulad"
ENDPOINTS = {DOCKER: "unix:///run/cri-dockerd.sock", ISULAD: "unix:///var/run/isulad.sock"}
LOADERS = {DOCKER: "docker load --input", ISULAD: "isula load --input"}
PAUSE_IMAGE = "k8s.gcr.io/pause:3.2"


def choose(root: Section, items: list[Item]) -> str:
    if root.has("runtime"):
        return str(root.get("runtime", values.choice(CONTAINERD, DOCKER, ISULAD).parse, CONTAINERD))
    if "cri-dockerd" in root.get("runtime-endpoint"):
        return DOCKER
    names = ((item.type, name) for item in items if item.section == "container" for name in item.names)
    if any("docker" in name and (kind, name) != ("repo", "docker-engine") for kind, name in names):
        return DOCKER
    root.advise("The file names no runtime, so Slipway's containerd takes the place of eggo's default, Docker.")
    return CONTAINERD


def variables(root: Section, runtime: str, offline: bool) -> dict[str, Any]:
    """`offline`: images come from eggo's archive, and so under the names that eggo used."""
    endpoint = root.get("runtime-endpoint", lambda value: parse_variable("slipway_runtime_endpoint", value))
    pause = {"slipway_pause_image": root.get("pause-image", values.image, PAUSE_IMAGE if offline else "")}
    if runtime == CONTAINERD:
        if not endpoint.endswith(layout.RUNTIME_SOCKET):
            root.drop("runtime-endpoint", f"Slipway's containerd listens on {layout.RUNTIME_SOCKET}")
        return {**pause, "slipway_registries": _registries(root)}
    for key in ("registry-mirrors", "insecure-registries"):
        root.drop(key, f"set them in the configuration of {runtime}")
    root.advise(
        f"Slipway neither configures nor starts {runtime}. It must run on every worker and control-plane host, with "
        "CNI, the systemd cgroup driver and a pause image; a prejoin script can see to that. For a managed "
        "containerd, remove slipway_runtime_endpoint and slipway_image_loader."
    )
    if runtime == DOCKER:
        root.advise("Kubernetes reaches Docker only through cri-dockerd: install that too.")
        if "cri-dockerd" not in endpoint:
            root.drop("runtime-endpoint", "the kubelet needs the socket of cri-dockerd")
            endpoint = ""
    return {
        **pause,
        "slipway_runtime_endpoint": endpoint or ENDPOINTS[runtime],
        "slipway_image_loader": LOADERS[runtime],
    }


def _registries(root: Section) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for mirror in dict.fromkeys(root.texts("registry-mirrors")):
        if _accepted(root, "registry-mirrors", mirror, {"docker.io": {"mirrors": [mirror]}}):
            found.setdefault("docker.io", {"mirrors": []})["mirrors"].append(mirror)
    for given in root.texts("insecure-registries"):
        name = re.sub(r"^https?://|/$", "", given)
        if _accepted(root, "insecure-registries", given, {name: {"insecure": True}}):
            found.setdefault(name, {})["insecure"] = True
    return found


def _accepted(root: Section, key: str, given: str, entry: dict[str, Any]) -> bool:
    """Docker takes more than containerd does, such as a range of addresses."""
    try:
        registries.parse(entry)
    except ValueError:
        root.drop(
            key, f"{values.without_login(given)} is left out; slipway_registries takes no ranges or user:password@"
        )
        return False
    return True
