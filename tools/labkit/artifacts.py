"""Everything that a lab takes from the cache, and the Slipway variables that point to it."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from labkit import bundle, debian, images, programs, upstream
from labkit.cache import cached

# Raise this when a change to bundle.py or images.py must reach existing caches.
REVISION = 3
PACKAGE_OF_COMPONENT = {
    "etcd": "etcd-server",
    "containerd": "containerd",
    "runc": "runc",
    "cni_plugins": "containernetworking-plugins",
}


class Artifacts(NamedTuple):
    debian: Path
    kubectl: Path
    variables: dict[str, object]


class Sources(NamedTuple):
    debian: Path
    kubernetes: dict[str, Path]
    coredns: Path
    tools: dict[str, Path]
    more: list[programs.Release]


def fetch(release: str) -> Artifacts:
    sources = _fetch_sources(release)
    folder = cached("artifacts", (REVISION, sources), partial(_build, sources))
    versions = {**json.loads((folder / "versions.json").read_text()), **programs.chosen(sources.more)}
    variables = {
        "slipway_bundle": str(folder / "bundle"),
        **{f"slipway_{component}_version": version for component, version in versions.items()},
        "slipway_pause_image": images.PAUSE,
        "slipway_coredns_image": images.coredns_name(versions["coredns"]),
        "slipway_images": [str(folder / f"{image}.tar") for image in ("pause", "busybox")],
    }
    if not any(each.project == "kube_router" for each in sources.more):
        variables["slipway_network_policy"] = False
    return Artifacts(sources.debian, sources.kubernetes[upstream.KUBERNETES_VERSIONS[-1]] / "kubectl", variables)


def tools_mirror() -> Path:
    """A mirror's folder with just helm and kustomize, for tests that need no lab."""
    tools = {name: upstream.fetch_tool(name) for name in upstream.TOOL_VERSIONS}

    def build(folder: Path) -> None:
        for name, place in tools.items():
            bundle.ADD[name](folder, upstream.TOOL_VERSIONS[name], place)

    return cached("tools", (REVISION, tools), build)


def _fetch_sources(release: str) -> Sources:
    more = programs.found()
    with ThreadPoolExecutor(1) as background:
        debian_folder = background.submit(debian.fetch, release)
        kubernetes = {version: upstream.fetch_kubernetes(version) for version in upstream.KUBERNETES_VERSIONS}
        coredns = upstream.fetch_coredns()
        tools = {name: upstream.fetch_tool(name) for name in upstream.TOOL_VERSIONS}
        return Sources(debian_folder.result(), kubernetes, coredns, tools, more)


def _build(sources: Sources, folder: Path) -> None:
    versions = {name: debian.version_of(sources.debian, package) for name, package in PACKAGE_OF_COMPONENT.items()}
    versions["coredns"] = upstream.COREDNS_VERSION
    (folder / "versions.json").write_text(json.dumps(versions))

    usr = sources.debian / "unpacked/usr"
    own = {"etcd": usr / "bin", "containerd": usr / "bin", "runc": usr / "sbin", "cni_plugins": usr / "lib/cni"}
    packed = {(project, versions[project]): place for project, place in {**own, "coredns": sources.coredns}.items()}
    packed.update({(name, upstream.TOOL_VERSIONS[name]): place for name, place in sources.tools.items()})
    packed.update({(each.project, each.version): each.folder for each in sources.more})
    for version, place in sources.kubernetes.items():
        bundle.add_kubernetes(folder / "bundle", version, place)
    for (project, version), place in packed.items():
        bundle.ADD[project](folder / "bundle", version, place)
        if project == "coredns":
            archive = "coredns.tar" if version == versions["coredns"] else f"coredns-{version}.tar"
            (folder / archive).write_bytes(images.coredns(place / "coredns", version))

    (folder / "pause.tar").write_bytes(images.pause())
    (folder / "busybox.tar").write_bytes(images.busybox(usr / "bin/busybox"))
