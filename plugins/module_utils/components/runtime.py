"""containerd, runc, the CNI reference plugins, and images loaded from archives."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .. import containerd_config as toml
from .. import layout
from ..flags import named
from ..host.inspection import lasting
from ..host.reconcile.probes import Exists, Prints, Probe
from ..host.reconcile.resources import Component, Delivered, File, Unit
from ..host.services.containerd import HasProgram, Takes
from ..host.services.kubelet import NodeReady
from ..host.system.files import STATE_DIR
from .pieces import parts, registries, selinux_policy, store

POLICY = selinux_policy.name_of("containerd")
NAMES = (POLICY, "runc", "cni-plugins", "containerd", "images")
CONFIG = lasting.CONTAINERD_CONFIG
FROM_SOFTWARE = f"{STATE_DIR}/software-has-images"
# These two hold passwords, so they travel with the keys.
LOGINS = "/etc/containerd/logins.toml"
PROXY = "/etc/containerd/proxy.env"
NO_PROXY = "/etc/containerd/no-proxy.env"
CNI_PLUGINS = ("bridge", "host-local", "loopback", "portmap")
# What the pods of Flannel and Calico leave on a node.
NETWORK_DATA = ("/run/flannel", "/run/calico", "/var/lib/calico", layout.CNI_CONFIG_DIR, layout.CNI_BIN_DIR)
# Debian's policy gives programs in /usr/local/bin the domain of any service, which may not start a container.
RULES = (
    "(allow initrc_t container_domain (process (transition)))",
    "(allow initrc_t container_domain (process2 (nnp_transition nosuid_transition)))",
    "(allow container_domain initrc_t (fd (use)))",
    "(allow container_domain initrc_t (fifo_file (append getattr ioctl lock open read setattr write)))",
    "(allow container_domain initrc_t (process (sigchld)))",
    # The kubelet runs `mount` for volumes, and for a subPath gives it one of its own open files.
    "(allow mount_t container_var_lib_t (dir (mounton)))",
    "(allow mount_t container_var_lib_t (file (getattr mounton)))",
    "(allow mount_t initrc_t (dir (getattr search)))",
    "(allow mount_t initrc_t (file (read)))",
    "(allow mount_t initrc_t (lnk_file (getattr read)))",
)
PIN = "io.cri-containerd.pinned"


@dataclass(frozen=True)
class Spec:
    cni_plugins_version: str  # none on a host that keeps the operator's
    containerd_version: str = ""  # none on a host with the operator's own runtime
    runc_version: str = ""
    pause_image: str = ""
    restrict_oom_score: bool = False
    # Whether SELinux confines the pods, and the package with the rules for that if the distribution has one.
    confined: bool = False
    policy_package: str = ""
    images: list[str] = field(default_factory=list)
    image_names: list[str] = field(default_factory=list)
    image_loader: list[str] = field(default_factory=list)
    images_from_software: bool = False
    registries: dict[str, Any] = field(default_factory=dict)
    has_logins: bool = False
    # Files of registries that stay as they are.
    registry_files: list[str] = field(default_factory=list)
    # Given if there is a proxy.
    no_proxy: list[str] = field(default_factory=list)
    await_node: str = ""
    # Given on a host that has, or once had, a folder named for it.
    data_dir: str = ""
    extra_args: dict[str, Any] = field(default_factory=dict)
    # slipway_containerd_config and slipway_runtime_classes, as they are parsed.
    config: dict[str, Any] = field(default_factory=dict)
    classes: dict[str, Any] = field(default_factory=dict)
    # Of the operator's runtime.
    socket: str = ""
    # What the pod network's pods put on the host is the operator's, and outlasts the node.
    leaves_network: bool = False


def components(spec: Spec) -> list[Component]:
    programs = tuple(Delivered(f"{layout.CNI_BIN_DIR}/{name}", 0o755) for name in CNI_PLUGINS)
    plugins = Component(
        "cni-plugins",
        spec.cni_plugins_version,
        directories={layout.CNI_CONFIG_DIR: 0o755},
        data=() if spec.leaves_network else ("/var/lib/cni", "/run/cni-ipam", *NETWORK_DATA),
        delivered=programs,
    )
    runc = Component("runc", spec.runc_version, delivered=(parts.program("runc"),))
    if not spec.containerd_version:
        return [*([plugins] if spec.cni_plugins_version else []), *_images(spec)]
    return [*([_policy(spec)] if spec.confined else []), plugins, runc, _containerd(spec), *_images(spec)]


def _policy(spec: Spec) -> Component:
    """It comes first, since it decides the labels of the others' files."""
    if spec.policy_package:
        return Component(POLICY, packages=(spec.policy_package,), displaces=())
    return selinux_policy.component("containerd", RULES)


def _containerd(spec: Spec) -> Component:
    loaded = lasting.JOINED_CONTAINERD_CONFIG if spec.has_logins else CONFIG
    # containerd 1.7's `imports` would replace the CRI plugin's whole section.
    joining = ["/bin/sh", "-c", 'umask 077; cat -- "$1" "$2" > "$0"', loaded, CONFIG, LOGINS]
    secrets = [*([LOGINS] if spec.has_logins else []), *([PROXY] if spec.no_proxy else [])]
    direct = ",".join(spec.no_proxy)
    flags = {"config": loaded, "root": spec.data_dir or None}
    usual = [layout.CONTAINERD_DATA_DIR] if spec.data_dir in ("", layout.CONTAINERD_DATA_DIR) else []
    unit = Unit(
        "containerd",
        "containerd container runtime",
        [parts.command(layout.binary("containerd"), flags, spec.extra_args)],
        after=("slipway-prepare.service",),
        # KillMode: containers outlive a restart of the daemon.
        settings={
            "Type": "notify",
            "Delegate": "yes",
            "KillMode": "process",
            "OOMScoreAdjust": "-999",
            "TasksMax": "infinity",
        },
        environment_files=(PROXY, NO_PROXY) if direct else (),
        before_start=(joining,) if spec.has_logins else (),
    )
    return Component(
        name="containerd",
        version=spec.containerd_version,
        store=spec.data_dir,
        data=(*usual, "/run/containerd", "/opt/containerd"),
        files=(
            File(CONFIG, _config(spec)),
            *registries.files(spec.registries),
            *([File(NO_PROXY, registries.environment({"NO_PROXY": direct}))] if direct else []),
        ),
        delivered=(
            parts.program("containerd"),
            parts.program("containerd-shim-runc-v2", watched=False),
            parts.program("ctr", watched=False),
            *(Delivered(path, 0o600) for path in secrets),
            *(Delivered(path, 0o644, watched=False) for path in spec.registry_files),
        ),
        named=named("containerd", spec.extra_args),
        unit=store.guarded(unit, spec.data_dir),
        prerequisites=_prerequisites(spec),
        probes=(Exists(layout.RUNTIME_SOCKET, "containerd is not serving"),),
        gates=(NodeReady(spec.await_node),) if spec.await_node else (),
    )


def _config(spec: Spec) -> str:
    version, cni, runc = spec.containerd_version, (*toml.RUNTIME, "cni"), (*toml.HANDLERS, "runc")
    folder = layout.CNI_BIN_DIR
    plugins: dict[str, Any] = {"bin_dirs": [folder]} if parts.at_least(version, 2, 1) else {"bin_dir": folder}
    keys: dict[toml.Key, Any] = {
        ("required_plugins",): [toml.CRI[1]],
        (*toml.RUNTIME, "restrict_oom_score_adj"): spec.restrict_oom_score,
        **({(*toml.RUNTIME, "enable_selinux"): True} if spec.confined else {}),
        (*toml.IMAGES, "pinned_images", "sandbox"): spec.pause_image,
        **toml.flat({**plugins, "conf_dir": layout.CNI_CONFIG_DIR}, cni),
        (*runc, "runtime_type"): toml.RUNC_TYPE,
        **toml.flat({"BinaryName": layout.binary("runc"), "SystemdCgroup": True}, (*runc, "options")),
        (*toml.IMAGES, "registry", "config_path"): registries.HOSTS_DIR,
        **toml.of_classes(spec.classes),
        **toml.flat(spec.config),
    }
    comments = {
        ("required_plugins",): "Without this, containerd runs on when its CRI plugin rejects a setting.",
        cni: "Distributions build containerd with other defaults.",
    }
    return toml.text(keys, version, comments)


def _prerequisites(spec: Spec) -> tuple[Probe, ...]:
    """containerd would start without any of these."""
    programs = (HasProgram(name, toml.program_of(each)) for name, each in spec.classes.items())
    takes = Takes(layout.binary("containerd"), spec.containerd_version, spec.config)
    return (*programs, *([takes] if spec.config else []))


def _images(spec: Spec) -> list[Component]:
    if not spec.images:
        return []
    # The operator's is in whichever of the usual folders.
    program = ["ctr", f"--address={spec.socket}"] if spec.socket else [layout.binary("ctr")]
    ctr = [*program, "--namespace=k8s.io", "images"]
    names = spec.image_names if spec.containerd_version else []
    commands = [[*(spec.image_loader or [*ctr, "import"]), path] for path in spec.images]
    # The kubelet's garbage collection spares a pinned image, which an offline node could not pull again.
    commands += [[*ctr, "label", name, f"{PIN}=pinned"] for name in names]
    pinned = Prints([*ctr, "list", "--quiet", f'labels."{PIN}"==pinned'], names, "images missing or not pinned")
    note = File(FROM_SOFTWARE, "Some of the image archives came with slipway_software.\n", watched=False)
    return [
        Component(
            name="images",
            files=(note,) if spec.images_from_software else (),
            delivered=tuple(Delivered(path, 0o600) for path in spec.images),
            unit=Unit(
                "slipway-images",
                "Load container images from archives",
                commands,
                after=("containerd.service",),
                # The operator's runtime may come up later.
                settings={"Type": "oneshot", "Restart": "on-failure", "RestartSec": "10"},
            ),
            probes=(pinned,) if names else (),
        )
    ]
