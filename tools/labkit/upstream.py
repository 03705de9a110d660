"""Kubernetes, CoreDNS, helm and kustomize: from conda-forge, or else from their official releases."""

import shutil
import tarfile
import urllib.request
from functools import partial
from pathlib import Path

from labkit import machine
from labkit.cache import cached, sha256
from labkit.shell import LabError, call

KUBERNETES_VERSIONS = ("1.33.4", "1.34.3")
KUBERNETES_PROGRAMS = (
    *("kube-apiserver", "kube-controller-manager", "kube-scheduler"),
    *("kubelet", "kube-proxy", "kubectl", "kubeadm"),
)
COREDNS_VERSION = "1.8.4"
TOOL_VERSIONS = {"helm": "4.2.0", "kustomize": "5.8.1"}


def kubernetes_release(version: str) -> str:
    return f"dl.k8s.io/release/v{version}/bin/linux/{machine.architecture()}"


def github_release(repository: str, version: str) -> str:
    return f"github.com/{repository}/releases/download/v{version}"


def coredns_archive(version: str = COREDNS_VERSION) -> str:
    release = github_release("coredns/coredns", version)
    return f"{release}/coredns_{version}_linux_{machine.architecture()}.tgz"


def tool_archive(name: str, version: str) -> tuple[str, str]:
    """Its place, and the name of the file beside it that has its checksum."""
    if name == "helm":
        file = f"helm-v{version}-linux-{machine.architecture()}.tar.gz"
        return f"get.helm.sh/{file}", f"{file}.sha256sum"
    release = f"github.com/kubernetes-sigs/kustomize/releases/download/kustomize/v{version}"
    return f"{release}/kustomize_v{version}_linux_{machine.architecture()}.tar.gz", "checksums.txt"


def fetch_tool(name: str) -> Path:
    return cached(f"{name}-{TOOL_VERSIONS[name]}", machine.architecture(), partial(_build_tool, name))


def fetch_kubernetes(version: str) -> Path:
    recipe = (machine.architecture(), KUBERNETES_PROGRAMS)
    return cached(f"kubernetes-{version}", recipe, partial(_build_kubernetes, version))


def fetch_coredns() -> Path:
    return cached(f"coredns-{COREDNS_VERSION}", machine.architecture(), _build_coredns)


def download(url: str, target: Path, checksums: str = "") -> None:
    """Fetch a file and check it against a file beside it: `checksums`, or else its own `.sha256`."""
    listing = f"{url.rpartition('/')[0]}/{checksums}" if checksums else f"{url}.sha256"
    try:
        with urllib.request.urlopen(listing, timeout=30) as response:
            lines = response.read().decode(errors="replace").splitlines()
        with urllib.request.urlopen(url, timeout=30) as response, target.open("wb") as file:
            shutil.copyfileobj(response, file)
    except OSError as error:
        raise LabError(
            f"the Kubernetes binaries for {machine.architecture()} are missing: cannot download {url} ({error}). "
            "The only other source is conda-forge, through micromamba, and it has them for x86-64 alone."
        ) from error
    own = (line for line in lines if not checksums or line.rstrip().endswith(url.rpartition("/")[2]))
    if " ".join(own).split()[:1] != [sha256(target)]:
        raise LabError(f"{url} does not match its published checksum")


def _conda_forge_serves() -> bool:
    return machine.architecture() == "amd64" and shutil.which("micromamba") is not None


def _take_from_conda_forge(packages: list[str], programs: tuple[str, ...], folder: Path) -> None:
    prefix = folder / "environment"
    call("micromamba", "create", "-y", "-q", "--no-deps", "-p", prefix, "-c", "conda-forge", *packages, timeout=1800)
    for program in programs:
        shutil.copyfile(prefix / "bin" / program, folder / program)
    shutil.rmtree(prefix)


def _build_kubernetes(version: str, folder: Path) -> None:
    if _conda_forge_serves():
        packages = [f"kubernetes-{part}=={version}" for part in ("server", "node", "client")]
        _take_from_conda_forge(packages, KUBERNETES_PROGRAMS, folder)
    else:
        for program in KUBERNETES_PROGRAMS:
            download(f"https://{kubernetes_release(version)}/{program}", folder / program)
    for program in KUBERNETES_PROGRAMS:
        (folder / program).chmod(0o755)


def _build_coredns(folder: Path) -> None:
    if _conda_forge_serves():
        _take_from_conda_forge([f"coredns=={COREDNS_VERSION}"], ("coredns",), folder)
    else:
        _take_from_archive(coredns_archive(), "", folder / "coredns")
    (folder / "coredns").chmod(0o755)


def _build_tool(name: str, folder: Path) -> None:
    if _conda_forge_serves():
        package = "kubernetes-helm" if name == "helm" else name
        _take_from_conda_forge([f"{package}=={TOOL_VERSIONS[name]}"], (name,), folder)
    else:
        _take_from_archive(*tool_archive(name, TOOL_VERSIONS[name]), folder / name)
    (folder / name).chmod(0o755)


def _take_from_archive(place: str, checksums: str, target: Path) -> None:
    archive = target.with_suffix(".tgz")
    download(f"https://{place}", archive, checksums)
    with tarfile.open(archive) as members:
        found = (members.extractfile(each) for each in members if Path(each.name).name == target.name)
        if (program := next(filter(None, found), None)) is None:
            raise LabError(f"{place} does not hold the program {target.name}")
        target.write_bytes(program.read())
    archive.unlink()
