"""What another Kubernetes, or another container engine, has on this host. Read-only."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import re
from typing import Any

from ... import layout
from ..records import placement
from ..system import files, process
from . import lasting

# A new kubelet would take these for its own: an identity, pinned processors, and kubeadm's control plane.
KUBELET_STATE = (
    layout.KUBELET_CLIENT_CERTIFICATE,
    *(f"{layout.KUBELET_DIR}/{name}_manager_state" for name in ("cpu", "memory")),
    *(
        f"{layout.CONFIG_DIR}/manifests/{name}.yaml"
        for name in ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
    ),
)
# Each has a folder for every namespace that has run a container. Only the second outlasts a reboot.
TASKS = "/run/containerd/io.containerd.runtime.v2.task"
# This is in its data folder.
PAST_TASKS = "io.containerd.runtime.v2.task"
ASKING_SECONDS = 3


def kubelet_state() -> list[str]:
    """A manager's state with the default policy is the same on every node."""
    default = '"policyname":"none"'
    return [path for path in KUBELET_STATE if os.path.exists(path) and default not in files.read_text(path).lower()]


def network_configs(folder: str = layout.CNI_CONFIG_DIR, programs: str = layout.CNI_BIN_DIR) -> list[dict[str, Any]]:
    """In the order in which a runtime looks: the `path`, its `plugins`, and those of them that are `missing`."""
    paths = [path for path in sorted(glob.glob(f"{folder}/*")) if path.endswith((".conf", ".conflist", ".json"))]
    found = []
    for path in filter(os.path.isfile, paths):
        plugins: list[str] = []
        with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
            config = json.loads(files.read_text(path))
            plugins = [str(each["type"]) for each in config.get("plugins", [config])]
        missing = [name for name in plugins if not os.path.isfile(f"{programs}/{name}")]
        found.append({"path": path, "plugins": plugins, "missing": missing})
    return found


def network_programs(folder: str = layout.CNI_BIN_DIR) -> list[str]:
    return sorted(os.path.basename(path) for path in glob.glob(f"{folder}/*"))


def runtime_lacks_cri(config: str = lasting.CONTAINERD_CONFIG) -> bool:
    """As the containerd in Docker's packages does."""
    disabled = r"""(?m)^\s*disabled_plugins\s*=\s*\[[^\]#]*["'](io\.containerd\.grpc\.v1\.)?cri["']"""
    return re.search(disabled, files.read_text(config)) is not None


def runtime_guests(tasks: str = TASKS, past_tasks: str = "") -> list[str]:
    """The namespaces, such as Docker's `moby`, in which containerd runs or keeps containers that are not pods."""
    past_tasks = past_tasks or f"{placement.of('containerd').folder}/{PAST_TASKS}"
    running = {path.split("/")[-2] for path in glob.glob(f"{tasks}/*/*")} - {"k8s.io"}
    idle = {os.path.basename(path) for path in glob.glob(f"{past_tasks}/*")} - running - {"k8s.io"}
    return sorted(running | set(filter(_keeps_images, idle)))


def _keeps_images(namespace: str) -> bool:
    """Docker leaves no record of a stopped container in containerd, but its files stand on an image there."""
    if not os.path.exists(ctr := layout.binary("ctr")):
        return False
    listed = process.run_for(ASKING_SECONDS, [ctr, f"--namespace={namespace}", "images", "list", "--quiet"])
    return listed.status == 0 and bool(listed.output.strip())
