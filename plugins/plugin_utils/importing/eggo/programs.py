"""Which programs come from the operator's packages, and which from Slipway's own releases."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable
from typing import Any

from ...artifacts import version_table
from ...settings import values
from .hosts import ARCHITECTURES
from .items import PROGRAM_TYPES, SECTIONS, Item
from .runtime import CONTAINERD, DOCKER
from .section import Section

# What eggo takes from openEuler's repository for a section that the file leaves out.
DEFAULT_PACKAGES = {
    "container": ("docker-engine",),
    "network": ("containernetworking-plugins",),
    "etcd": ("etcd",),
    "kubernetes-master": ("kubernetes-client", "kubernetes-master"),
    "kubernetes-worker": ("kubernetes-client", "kubernetes-node", "kubernetes-kubelet"),
    "dns": ("coredns",),
}
KUBERNETES_SECTIONS = ("kubernetes-master", "kubernetes-worker")
# Project -> its sections, and the names by which it is told from the libraries and tools beside it.
PROJECTS = {
    "kubernetes": (KUBERNETES_SECTIONS, r"kube(?!ctl$|adm$|rnetes-client$|rnetes-cni$)|k8s"),
    "etcd": (("etcd",), r"etcd(?!ctl$|utl$|-client$)"),
    "containerd": (("container",), r"containerd(?!-shim)"),
    "runc": (("container",), r"^(docker-)?runc"),
    "cni_plugins": (("network",), r"cni|containernetworking|^loopback$"),
    "coredns": (("dns",), r"coredns"),
}
VERSIONED = ("kubernetes", "etcd", "containerd")


def select(install: Section, listed: list[Item], runtime: str) -> tuple[list[Item], list[str]]:
    """The items to install, and the projects that they bring."""
    items = _without_nginx(install, listed)
    own = _without(items, lambda item, name: item.type == "repo" and name in DEFAULT_PACKAGES.get(item.section, ()))
    foreign = () if runtime == CONTAINERD else ("containerd", "runc")
    packaged = [
        project
        for project, (sections, pattern) in PROJECTS.items()
        if project not in foreign and any(re.search(pattern, name.lower()) for name in _programs(own, *sections))
    ]
    # No release stands in for Docker, or for one half of Kubernetes.
    as_in_eggo = [*(KUBERNETES_SECTIONS if "kubernetes" in packaged else ()), *["container"] * (runtime == DOCKER)]
    kept = [item for item in own if item.section not in as_in_eggo]
    for section in as_in_eggo:
        if given := [item for item in items if item.section == section]:
            kept += given
        else:
            kept.append(Item(section, SECTIONS[section], "repo", DEFAULT_PACKAGES[section]))
            install.advise(
                f"install.{section} is at eggo's default, and so comes from the hosts' repository: "
                f"{', '.join(DEFAULT_PACKAGES[section])}. These are openEuler's names."
            )
    _advise(install, packaged, [project for project in PROJECTS if project not in (*packaged, *foreign)])
    order = {section: position for position, section in enumerate(SECTIONS)}
    return sorted(kept, key=lambda item: order.get(item.section, len(order))), packaged


def source(install: Section, items: list[Item], architectures: set[str], path: Callable[[Any], str]) -> dict[str, str]:
    section = install.section("package-source")
    section.get("type", values.choice("tar.gz").parse)
    section.drop("dstpath", "it had no effect in eggo")
    if not any(item.needs_archive for item in items):
        section.drop("srcpath", "no item comes from these archives")
        return {}
    given, archives = section.section("srcpath"), {}
    for key in given:
        if key.lower() not in ARCHITECTURES:
            given.drop(key, "Slipway runs on amd64 and arm64")
        elif given.has(key):
            archives[ARCHITECTURES[key.lower()]] = given.get(key, path)
    if missing := sorted(architectures - archives.keys()):
        install.advise(f"Add the package archive for {' and '.join(missing)} to slipway_software_source.")
    return archives


def _programs(items: list[Item], *sections: str) -> list[str]:
    return [name for item in items if item.section in sections and item.type in PROGRAM_TYPES for name in item.names]


def _without(items: list[Item], unwanted: Callable[[Item, str], bool]) -> list[Item]:
    pruned = (
        dataclasses.replace(item, names=tuple(name for name in item.names if not unwanted(item, name)))
        for item in items
    )
    return [item for item in pruned if item.names]


def _without_nginx(install: Section, items: list[Item]) -> list[Item]:
    """The section's other programs are nginx's libraries."""
    gone = dict.fromkeys(name for name in _programs(items, "loadbalance") if not re.match("haproxy|keepalived", name))
    if gone:
        install.drop("loadbalance", f"HAProxy replaces nginx, so these are not installed: {', '.join(gone)}")
    return _without(
        items, lambda item, name: item.section == "loadbalance" and item.type in PROGRAM_TYPES and name in gone
    )


def _advise(install: Section, packaged: list[str], released: list[str]) -> None:
    for project in (project for project in VERSIONED if project in packaged):
        install.advise(
            f"Set slipway_{project}_version to the version of {project} in your packages. "
            f"Slipway needs {version_table.OLDEST[project]} or later."
        )
    if released:
        install.advise(
            f"Slipway's own releases are used for {', '.join(released)}, in place of openEuler's packages. "
            "If one of your items does bring any of these, add it to slipway_packaged."
        )
