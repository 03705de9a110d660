"""containerd, runc, the CNI reference plugins, and images loaded from archives."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from ..host.probes import Exists
from ..host.resources import Component, Delivered, File, Unit
from . import layout, parts

NAMES = ("runc", "cni-plugins", "containerd", "images")
CONFIG = "/etc/containerd/config.toml"
CNI_PLUGINS = ("bridge", "host-local", "loopback", "portmap")


@dataclass(frozen=True)
class Spec:
    containerd_version: str
    runc_version: str
    cni_plugins_version: str
    pause_image: str
    restrict_oom_score: bool = False
    images: list[str] = field(default_factory=list)
    extra_args: dict[str, Any] = field(default_factory=dict)


def components(spec: Spec) -> list[Component]:
    plugins = tuple(Delivered(f"{layout.CNI_BIN_DIR}/{name}", 0o755) for name in CNI_PLUGINS)
    return [
        Component("runc", spec.runc_version, delivered=(parts.program("runc"),)),
        Component("cni-plugins", spec.cni_plugins_version, delivered=plugins),
        _containerd(spec),
        *([_images(spec.images)] if spec.images else []),
    ]


def _containerd(spec: Spec) -> Component:
    return Component(
        name="containerd",
        version=spec.containerd_version,
        directories={layout.CNI_CONFIG_DIR: 0o755},
        data=("/var/lib/containerd", "/run/containerd", "/opt/containerd", "/var/lib/cni", "/run/cni-ipam"),
        files=(File(CONFIG, _config(spec)),),
        delivered=(
            parts.program("containerd"),
            parts.program("containerd-shim-runc-v2", watched=False),
            parts.program("ctr", watched=False),
        ),
        unit=Unit(
            "containerd",
            "containerd container runtime",
            [parts.command(layout.binary("containerd"), {"config": CONFIG}, spec.extra_args)],
            after=("slipway-prepare.service",),
            # KillMode: containers outlive a restart of the daemon.
            settings={
                "Type": "notify",
                "Delegate": "yes",
                "KillMode": "process",
                "OOMScoreAdjust": "-999",
                "TasksMax": "infinity",
            },
        ),
        probes=(Exists(layout.RUNTIME_SOCKET, "containerd is not serving"),),
    )


def _config(spec: Spec) -> str:
    # containerd 2 migrates a version 2 file when it starts.
    cri = 'plugins."io.containerd.grpc.v1.cri"'
    return f"""\
version = 2
# Without this, containerd runs on when its CRI plugin rejects a setting.
required_plugins = ["io.containerd.grpc.v1.cri"]

[{cri}]
sandbox_image = {json.dumps(spec.pause_image)}
restrict_oom_score_adj = {json.dumps(spec.restrict_oom_score)}

# Distributions build containerd with other defaults.
[{cri}.cni]
bin_dir = {json.dumps(layout.CNI_BIN_DIR)}
conf_dir = {json.dumps(layout.CNI_CONFIG_DIR)}

[{cri}.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"

[{cri}.containerd.runtimes.runc.options]
BinaryName = {json.dumps(layout.binary("runc"))}
SystemdCgroup = true

[{cri}.registry]
config_path = "/etc/containerd/certs.d"
"""


def _images(archives: list[str]) -> Component:
    load = [layout.binary("ctr"), "--namespace=k8s.io", "images", "import"]
    return Component(
        name="images",
        delivered=tuple(Delivered(path, 0o600) for path in archives),
        unit=Unit(
            "slipway-images",
            "Load container images from archives",
            [[*load, path] for path in archives],
            after=("containerd.service",),
            settings={"Type": "oneshot"},
        ),
    )
