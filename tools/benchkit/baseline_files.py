"""What the kubeadm baseline sends. Like Slipway's cache, it is on the controller before the clock starts."""

import io
import tarfile
from collections.abc import Mapping
from pathlib import Path

from labkit import debian, images, kubeadm, upstream

CNI_PLUGINS = ("bridge", "host-local", "loopback")
CONTAINERD_UNIT = """\
[Service]
Type=notify
ExecStart=/usr/bin/containerd
Delegate=yes
KillMode=process
Restart=always
[Install]
WantedBy=multi-user.target
"""


def prepare(folder: Path, version: str) -> None:
    """Fills the version's folder, once: `node.tar`, the images, and the two programs that an upgrade swaps."""
    own = folder / version
    if own.exists():
        return
    own.mkdir()
    programs, usr = upstream.fetch_kubernetes(version), debian.fetch() / "unpacked/usr"
    kubeadm.write_images(version, own)
    (own / "pause.tar").write_bytes(images.pause())
    (own / "etcd-tag").write_text(kubeadm.etcd_tag())
    for name in ("kubeadm", "kubelet"):
        (own / name).symlink_to(programs / name)
    members: dict[str, Path | str] = {
        **{f"usr/bin/{name}": programs / name for name in ("kubeadm", "kubelet")},
        **{f"usr/bin/{name}": usr / "bin" / name for name in ("containerd", "containerd-shim-runc-v2", "ctr", "runc")},
        **{f"opt/cni/bin/{name}": usr / "lib/cni" / name for name in CNI_PLUGINS},
        "etc/containerd/config.toml": kubeadm.CONTAINERD_CONFIG,
        "etc/sysctl.d/k8s.conf": "".join(f"{name} = {value}\n" for name, value in kubeadm.SYSCTLS.items()),
        "etc/systemd/system/containerd.service": CONTAINERD_UNIT,
        "etc/systemd/system/kubelet.service": kubeadm.KUBELET_UNIT,
        "etc/systemd/system/kubelet.service.d/10-kubeadm.conf": kubeadm.DROP_IN,
        "etc/kubernetes/manifests/.kubelet-keep": "",
    }
    pack(own / "node.tar", members)


def pack(archive: Path, members: Mapping[str, Path | str]) -> None:
    """Programs and texts, uncompressed."""
    with tarfile.open(archive, "w") as tar:
        for name, source in members.items():
            content, mode = (source.read_bytes(), 0o755) if isinstance(source, Path) else (source.encode(), 0o644)
            header = tarfile.TarInfo(name)
            header.size, header.mode = len(content), mode
            tar.addfile(header, io.BytesIO(content))
