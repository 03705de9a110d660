"""Kubernetes and CoreDNS, which Debian lacks: from conda-forge, or else from their official releases."""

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


def kubernetes_release(version: str) -> str:
    return f"dl.k8s.io/release/v{version}/bin/linux/{machine.architecture()}"


def github_release(repository: str, version: str) -> str:
    return f"github.com/{repository}/releases/download/v{version}"


def coredns_archive(version: str = COREDNS_VERSION) -> str:
    release = github_release("coredns/coredns", version)
    return f"{release}/coredns_{version}_linux_{machine.architecture()}.tgz"


def fetch_kubernetes(version: str) -> Path:
    recipe = (machine.architecture(), KUBERNETES_PROGRAMS)
    return cached(f"kubernetes-{version}", recipe, partial(_build_kubernetes, version))


def fetch_coredns() -> Path:
    return cached(f"coredns-{COREDNS_VERSION}", machine.architecture(), _build_coredns)


def download(url: str, target: Path) -> None:
    """Fetch a file and check it against the `.sha256` beside it."""
    try:
        with urllib.request.urlopen(f"{url}.sha256", timeout=30) as response:
            published = response.read().decode(errors="replace").split()[:1]
        with urllib.request.urlopen(url, timeout=30) as response, target.open("wb") as file:
            shutil.copyfileobj(response, file)
    except OSError as error:
        raise LabError(
            f"the Kubernetes binaries for {machine.architecture()} are missing: cannot download {url} ({error}). "
            "The only other source is conda-forge, through micromamba, and it has them for x86-64 alone."
        ) from error
    if published != [sha256(target)]:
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
        archive = folder / "coredns.tgz"
        download(f"https://{coredns_archive()}", archive)
        with tarfile.open(archive) as members:
            program = members.extractfile("coredns")
            if program is None:
                raise LabError(f"{coredns_archive()} does not hold the program coredns")
            (folder / "coredns").write_bytes(program.read())
        archive.unlink()
    (folder / "coredns").chmod(0o755)
