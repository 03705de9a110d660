"""Where each program is published, and where it goes on a host."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...module_utils import layout
from ...module_utils.components.runtime import CNI_PLUGINS
from . import version_table

ARCHITECTURES = {"x86_64": "amd64", "amd64": "amd64", "aarch64": "arm64", "arm64": "arm64"}
KUBERNETES_PROGRAMS = (
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kube-proxy",
    "kubectl",
    "kubelet",
)


@dataclass(frozen=True)
class Release:
    """One published file. Its name is also that of the component that installs it."""

    project: str
    folder: str  # the official URL without its scheme, which is also the path in a mirror
    file: str
    checksums: str
    # Path on a host -> member of the archive; None when the file is the program itself.
    programs: dict[str, str | None]
    # How a cluster can do without it, should it not be had.
    without: str = ""

    def location(self, template: str, version: str, architecture: str) -> str:
        return f"{self.folder}/{template}".format(v=version, a=architecture, file=self.file).format(
            v=version, a=architecture
        )


def _github(repository: str) -> str:
    return f"github.com/{repository}/releases/download/v{{v}}"


def _archived(*names: str) -> dict[str, str | None]:
    return {layout.binary(name): name for name in names}


RELEASES = {
    **{
        name: Release(
            "kubernetes", "dl.k8s.io/release/v{v}/bin/linux/{a}", name, "{file}.sha256", {layout.binary(name): None}
        )
        for name in KUBERNETES_PROGRAMS
    },
    "etcd": Release(
        "etcd",
        _github("etcd-io/etcd"),
        "etcd-v{v}-linux-{a}.tar.gz",
        "SHA256SUMS",
        _archived("etcd", "etcdctl", "etcdutl"),
    ),
    "containerd": Release(
        "containerd",
        _github("containerd/containerd"),
        "containerd-{v}-linux-{a}.tar.gz",
        "{file}.sha256sum",
        _archived("containerd", "containerd-shim-runc-v2", "ctr"),
    ),
    "runc": Release(
        "runc", _github("opencontainers/runc"), "runc.{a}", "runc.sha256sum", {layout.binary("runc"): None}
    ),
    "cni-plugins": Release(
        "cni_plugins",
        _github("containernetworking/plugins"),
        "cni-plugins-linux-{a}-v{v}.tgz",
        "{file}.sha256",
        {f"{layout.CNI_BIN_DIR}/{name}": name for name in CNI_PLUGINS},
    ),
    "coredns": Release(
        "coredns", _github("coredns/coredns"), "coredns_{v}_linux_{a}.tgz", "{file}.sha256", _archived("coredns")
    ),
    "kube-router": Release(
        "kube_router",
        _github("cloudnativelabs/kube-router"),
        "kube-router_{v}_linux_{a}.tar.gz",
        "checksums.txt",
        _archived("kube-router"),
        without="To go without NetworkPolicies instead, set slipway_network_policy to false.",
    ),
    "yurthub": Release(
        "yurthub",
        _github("openyurtio/openyurt"),
        "yurthub-v{v}-linux-{a}.tar.gz",
        "sha256sums.txt",
        _archived("yurthub"),
    ),
}
# For addons. They are no part of a cluster.
TOOLS = {
    "helm": Release("helm", "get.helm.sh", "helm-v{v}-linux-{a}.tar.gz", "{file}.sha256sum", _archived("helm")),
    "kustomize": Release(
        "kustomize",
        "github.com/kubernetes-sigs/kustomize/releases/download/kustomize/v{v}",
        "kustomize_v{v}_linux_{a}.tar.gz",
        "checksums.txt",
        _archived("kustomize"),
    ),
}
# Also the other builds of a release.
BUILDS = {
    **RELEASES,
    **TOOLS,
    "containerd-static": replace(RELEASES["containerd"], file="containerd-static-{v}-linux-{a}.tar.gz"),
}


def build_for(name: str, version: str, glibc: Sequence[int]) -> str:
    """The build of a release that starts on a host with this C library. The others are all static."""
    needed = version_table.nearest("containerd", version).glibc if name == "containerd" else ()
    return "containerd-static" if tuple(glibc) < needed else name
