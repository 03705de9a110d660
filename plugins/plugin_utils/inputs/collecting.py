"""Filling a folder with all that an inventory needs from the controller and from the network."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..artifacts import bundle, images, tools
from ..artifacts.releases import BUILDS
from ..artifacts.software import is_url
from ..planning.plan import Refusal
from .addons import image_search
from .addons.model import Addons
from .gathering import Gathering


def collect(
    gathered: Gathering, objects: dict[str, Any], wanted: dict[str, Any], folder: Path, warn: Callable[[str], None]
) -> bundle.Manifest:
    supplies, settings, lists = gathered.supplies, gathered.inventory.settings, [gathered.addons, gathered.network]
    manifest = bundle.Manifest(
        versions={**wanted["versions"], **_tools(gathered, lists, wanted["architectures"], folder)}
    )
    for url, content in supplies.downloads.items():
        _new(folder / bundle.url_member(url)).write_bytes(content)
    for location, file in {**supplies.pinned, **supplies.taken}.items():
        _copy(file, folder / location)
    for entry in wanted["archives"]:
        archive = supplies.image_archive(entry)
        manifest.archives[entry] = f"images/{supplies.store.local_file(archive).digest}.tar"
        _copy(archive, folder / manifest.archives[entry])
    needed = {images.full_name(name) for name in (*wanted["images"], *images.named_in(list(objects.values())))}
    needers = {name: label for addons in lists for name, label in image_search.named(addons).items()}
    needed.update(needers)
    loaded = {name for member in manifest.archives.values() for name in images.names_in(folder / member)}
    held = needed | loaded
    for architecture in wanted["architectures"]:
        for name in wanted["releases"]:
            with gathered.blaming(name):
                supplies.store.copy_release(name, wanted["versions"][BUILDS[name].project], architecture, folder)
        own = _software(gathered, architecture, folder)
        held |= own
        manifest.pulled[architecture] = []
        for name in sorted(needed - loaded - own):
            member = f"images/{architecture}/{hashlib.sha256(name.encode()).hexdigest()}.tar"
            with gathered.blaming(f"an image of {needers[name]}" if name in needers else "an image"):
                images.pull(name, architecture, settings.registries, _new(folder / member))
                manifest.pulled[architecture].append(member)
    if gathered.problems:
        raise Refusal(gathered.problems)
    for addons in lists:
        for doubt in image_search.doubts(addons, held):
            warn(doubt)
    return manifest


def _tools(gathered: Gathering, lists: list[Addons], architectures: list[str], folder: Path) -> dict[str, str]:
    """Returns their versions. The site's controller is taken to be like this one, or like a host."""
    supplies, settings = gathered.supplies, gathered.inventory.settings
    kinds = {entry.kind for addons in lists for entry in addons.entries}
    is_wanted = {
        "helm": settings.helm_version or "chart" in kinds,
        "kustomize": settings.kustomize_version or "kustomization" in kinds,
    }
    versions = {name: version for name, version in supplies.tools.versions.items() if is_wanted[name]}
    for name, version in versions.items():
        with gathered.blaming(name):
            for architecture in sorted({*architectures, tools.controller_architecture()}):
                supplies.store.copy_release(name, version, architecture, folder)
    return versions


def _software(gathered: Gathering, architecture: str, folder: Path) -> set[str]:
    """Returns the names of the images among it."""
    names = set()
    for item in (item for item in gathered.inventory.settings.software if item.type != "repo"):
        for name in (name for name in item.names if not is_url(name)):
            with gathered.blaming("slipway_software"):
                for path in gathered.supplies.software.find(item.type, name, architecture):
                    _copy(path, folder / bundle.software_member(item.type, name, architecture) / path.name)
                    names.update(images.names_in(path) if item.type == "image" else [])
    return names


def _copy(source: Path, target: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    else:
        shutil.copy(source, _new(target))


def _new(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
