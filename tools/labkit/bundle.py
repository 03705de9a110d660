"""The folder for `slipway_bundle`: programs repacked with the paths, members and checksums of official releases."""

import os
import shutil
import tarfile
from collections.abc import Mapping
from pathlib import Path

from labkit import machine, upstream
from labkit.cache import sha256
from labkit.upstream import github_release


def add_kubernetes(bundle: Path, version: str, programs: Path) -> None:
    release = bundle / upstream.kubernetes_release(version)
    release.mkdir(parents=True)
    for program in upstream.KUBERNETES_PROGRAMS:
        os.link(programs / program, release / program)
        (release / f"{program}.sha256").write_text(sha256(release / program))


def add_etcd(bundle: Path, version: str, programs: Path) -> None:
    name = f"etcd-v{version}-linux-{machine.architecture()}"
    members = {f"{name}/{program}": programs / program for program in ("etcd", "etcdctl", "etcdutl")}
    _pack(bundle / github_release("etcd-io/etcd", version) / f"{name}.tar.gz", members, "SHA256SUMS")


def add_containerd(bundle: Path, version: str, programs: Path) -> None:
    name = f"containerd-{version}-linux-{machine.architecture()}.tar.gz"
    members = {f"bin/{program}": programs / program for program in ("containerd", "containerd-shim-runc-v2", "ctr")}
    _pack(bundle / github_release("containerd/containerd", version) / name, members, f"{name}.sha256sum")


def add_runc(bundle: Path, version: str, programs: Path) -> None:
    target = bundle / github_release("opencontainers/runc", version) / f"runc.{machine.architecture()}"
    target.parent.mkdir(parents=True)
    shutil.copy(programs / "runc", target)
    _publish_checksum(target, "runc.sha256sum")


def add_cni_plugins(bundle: Path, version: str, programs: Path) -> None:
    name = f"cni-plugins-linux-{machine.architecture()}-v{version}.tgz"
    members = {f"./{program.name}": program for program in sorted(programs.iterdir())}
    _pack(bundle / github_release("containernetworking/plugins", version) / name, members, f"{name}.sha256")


def add_coredns(bundle: Path, version: str, programs: Path) -> None:
    archive = bundle / upstream.coredns_archive(version)
    _pack(archive, {"coredns": programs / "coredns"}, f"{archive.name}.sha256")


def add_kube_router(bundle: Path, version: str, programs: Path) -> None:
    name = f"kube-router_{version}_linux_{machine.architecture()}.tar.gz"
    release = bundle / github_release("cloudnativelabs/kube-router", version)
    _pack(release / name, {"kube-router": programs / "kube-router"}, "checksums.txt")


def add_helm(bundle: Path, version: str, programs: Path) -> None:
    place, checksums = upstream.tool_archive("helm", version)
    _pack(bundle / place, {f"linux-{machine.architecture()}/helm": programs / "helm"}, checksums)


def add_kustomize(bundle: Path, version: str, programs: Path) -> None:
    place, checksums = upstream.tool_archive("kustomize", version)
    _pack(bundle / place, {"kustomize": programs / "kustomize"}, checksums)


# By the name in `slipway_NAME_version`.
ADD = {
    "etcd": add_etcd,
    "containerd": add_containerd,
    "runc": add_runc,
    "cni_plugins": add_cni_plugins,
    "coredns": add_coredns,
    "kube_router": add_kube_router,
    "helm": add_helm,
    "kustomize": add_kustomize,
}


def _pack(archive: Path, members: Mapping[str, Path], checksum_file: str) -> None:
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(archive, "w:gz", compresslevel=1, dereference=True) as tar:
        for name, program in members.items():
            tar.add(program, name)
    _publish_checksum(archive, checksum_file)


def _publish_checksum(file: Path, checksum_file: str) -> None:
    file.with_name(checksum_file).write_text(f"{sha256(file)}  {file.name}\n")
