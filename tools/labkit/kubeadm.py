"""What the real kubeadm needs on lab hosts, for the tests' foreign clusters and the benchmark's baseline."""

import re
from pathlib import Path

from labkit import debian, images, machine, upstream
from labkit.shell import attempt

REGISTRY = "lab.local"
CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
API = "kubeadm.k8s.io/v1beta4"
TOKEN = "kubead.0123456789abcdef"
CERTIFICATE_KEY = "0123456789abcdef" * 4
REGISTRATION = {"imagePullPolicy": "Never"}
SYSCTLS = {"net.ipv4.ip_forward": 1, "net.bridge.bridge-nf-call-iptables": 1}
# By architecture: the folder of the libraries, and where programs look for the loader.
LINKING = {
    "amd64": ("usr/lib/x86_64-linux-gnu", "lib64/ld-linux-x86-64.so.2"),
    "arm64": ("usr/lib/aarch64-linux-gnu", "lib/ld-linux-aarch64.so.1"),
}
CONTAINERD_CONFIG = f"""\
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{images.PAUSE}"
  restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/opt/cni/bin"
  conf_dir = "/etc/cni/net.d"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
  SystemdCgroup = true
"""
KUBELET_UNIT = """\
[Unit]
Description=The kubelet, from its package
[Service]
ExecStart=/usr/bin/kubelet
Restart=always
StartLimitInterval=0
RestartSec=10
[Install]
WantedBy=multi-user.target
"""
DROP_IN = """\
[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
--kubeconfig=/etc/kubernetes/kubelet.conf"
Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
"""

Document = dict[str, object]


def init_documents(version: str, cluster: Document) -> list[Document]:
    """`cluster` adds to the ClusterConfiguration."""
    first = {"bootstrapTokens": [{"token": TOKEN}], "certificateKey": CERTIFICATE_KEY, "nodeRegistration": REGISTRATION}
    shared = {
        "kubernetesVersion": f"v{version}",
        "imageRepository": REGISTRY,
        "dns": {"imageTag": upstream.COREDNS_VERSION},
    }
    return [
        {"apiVersion": API, "kind": "InitConfiguration", **first},
        {"apiVersion": API, "kind": "ClusterConfiguration", **shared, **cluster},
    ]


def join_document(endpoint: str, *, control_plane: bool) -> Document:
    token = {"apiServerEndpoint": endpoint, "token": TOKEN, "unsafeSkipCAVerification": True}
    return {
        "apiVersion": API,
        "kind": "JoinConfiguration",
        "discovery": {"bootstrapToken": token},
        "nodeRegistration": REGISTRATION,
        **({"controlPlane": {"certificateKey": CERTIFICATE_KEY}} if control_plane else {}),
    }


def etcd_tag() -> str:
    return f"{debian.version_of(debian.fetch(), 'etcd-server')}-0"


def write_images(version: str, folder: Path) -> None:
    """PROGRAM.tar, for etcd and the control plane."""
    programs = upstream.fetch_kubernetes(version)
    for name in CONTROL_PLANE:
        write_image(folder, name, f"v{version}", linked(f"bin/{name}", programs / name))
    write_image(folder, "etcd", etcd_tag(), linked("bin/etcd", debian.fetch() / "unpacked/usr/bin/etcd"))


def write_image(folder: Path, name: str, tag: str, files: dict[str, Path]) -> None:
    (folder / f"{name}.tar").write_bytes(images.of_files(f"{REGISTRY}/{name}:{tag}", files))


def linked(path: str, program: Path) -> dict[str, Path]:
    """The program, and what it loads on a lab host, by their paths in an image."""
    folder, loader_path = LINKING[machine.architecture()]
    libraries = debian.fetch() / "root" / folder
    loader = libraries / Path(loader_path).name
    # This fails for a static program, as the official ones are.
    loaded = attempt(loader, "--library-path", libraries, "--list", program).stdout
    needed = {f"{folder}/{name}": Path(found) for name, found in re.findall(r"\t(lib\S+) => (/\S+)", loaded)}
    return {path: program, loader_path: loader, **needed}
