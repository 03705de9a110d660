"""The files on the controller that a run hands out: programs, the operator's software, images and manifests."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from pathlib import Path

from ...module_utils.errors import SlipwayError
from ...module_utils.kube.api.objects import ORIGIN, Json
from ..artifacts import bundle, network_releases, offline, tools
from ..artifacts.software import Piece, Software, image_piece, is_url, offline_piece
from ..artifacts.store import Store, default_cache
from ..settings import hooks
from ..settings.software import ARCHITECTURES
from ..settings.variables import ClusterSettings
from . import addon_sources, manifests, networks
from .addons.model import Addons
from .addons.reading import read_addons
from .addons.sources import Sources
from .controller_files import Locator


@contextlib.contextmanager
def blaming(problems: list[str], variable: str) -> Iterator[None]:
    try:
        yield
    except offline.LeftUnread:
        pass
    except SlipwayError as error:
        problems.append(f"{variable}: {error}")
    except OSError as error:
        problems.append(f"{variable}: {error.filename}: {error.strerror}.")


class Supplies:
    def __init__(self, settings: ClusterSettings, locate: Locator, problems: list[str]) -> None:
        self._settings = settings
        self._locate = locate
        self.blaming = functools.partial(blaming, problems)
        self.folder: Path | None = None
        self.manifest = bundle.Manifest()
        self.held_versions: dict[str, list[str]] = {}
        # URL -> content, of the manifests that were downloaded.
        self.downloads: dict[str, bytes] = {}
        # Place in a mirror -> the file, of the upstream manifests that were read.
        self.pinned: dict[str, Path] = {}
        self._software_manifests: list[str] = []
        if settings.bundle:
            with self.blaming("slipway_bundle"):
                self.folder = Store(default_cache()).unpacked(locate(settings.bundle))
                self.manifest = bundle.read(self.folder, Store(default_cache()))
                self.held_versions = bundle.held_versions(self.folder, self.manifest)
                self.held_versions.update(network_releases.held_in(self.folder))
        self.store = Store(default_cache(), settings.mirror, self.folder)
        named = {"helm": settings.helm_version, "kustomize": settings.kustomize_version}
        self.tools = tools.Tools(tools.chosen(named, self.held_versions), settings.mirror, str(self.folder or ""))
        # Member of a bundle -> the file, of the charts and the remote bases that were read.
        self.taken: dict[str, Path] = {}
        self.software = Software(self.store, locate, settings.software_source, self.folder)
        self.payload = functools.cache(self._payload)

    def with_software(self) -> ClusterSettings:
        """The settings, with its scripts among the hooks. Its manifests are kept for `addons`."""
        scripts, self._software_manifests = [], []
        for item in self._settings.software:
            for name in item.names if item.type in ("shell", "yaml") else ():
                with self.blaming("slipway_software"):
                    source = name if is_url(name) else str(self.for_all_architectures(item.type, name))
                    if item.type == "yaml":
                        self._software_manifests.append(source)
                    else:
                        kind, operations, operator = hooks.SCHEDULES[item.schedule]
                        scripts.append(hooks.Hook(source, kind, operations, item.roles, item.timeout, operator))
        # As in eggo, they run inside the other hooks.
        early = [hook for hook in self._settings.hooks if hook.type.endswith("prehook")]
        late = [hook for hook in self._settings.hooks if hook not in early]
        registries = {
            name: dataclasses.replace(each, ca_file=each.ca_file and str(self._locate(each.ca_file)))
            for name, each in self._settings.registries.items()
        }
        return dataclasses.replace(self._settings, hooks=[*early, *scripts, *late], registries=registries)

    def for_all_architectures(self, kind: str, name: str) -> Path:
        if self._settings.bundle and not self.folder:
            offline.stop_here()
        errors = []
        for architecture in [*self.manifest.pulled, *(self._settings.software_source or ARCHITECTURES)]:
            try:
                return self.software.find(kind, name, architecture)[0]
            except SlipwayError as error:
                errors.append(error)
        raise errors[0]

    def image_archive(self, entry: str) -> Path:
        bundled = self.manifest.archives.get(entry)
        return self.folder / bundled if self.folder and bundled else self._locate(entry)

    def sources(self, render: manifests.Render, scratch: Path) -> Sources:
        return Sources(self._locate, render, self.tools, scratch, self._fetch, bundle=self.folder, taken=self.taken)

    def addons(self, sources: Sources) -> Addons:
        addons = read_addons([*self._software_manifests, *self._settings.addons], sources)
        for body in addons.objects:
            is_software = body[ORIGIN]["entry"] <= len(self._software_manifests)
            body[ORIGIN] = {**body[ORIGIN], "variable": addon_sources.SOFTWARE if is_software else addon_sources.ADDONS}
        return addons

    def network(self, sources: Sources, record: Json | None) -> Addons:
        """`record` is the cluster's, if it exists."""
        settings = self._settings
        entries = settings.network_manifests
        version = network_releases.chosen(settings.network, record, self.held_versions)
        if bool(entries) != (settings.network == "custom") and not version:
            raise SlipwayError(
                "the network `custom` needs its manifests or its chart here, and `bridge`, `existing` and `none` take "
                "none."
            )
        if not entries and version:
            location, digest = network_releases.pin(settings.network, version)
            self.pinned[location] = self.store.pinned(location, digest)
            entries = [str(self.pinned[location])]
        network = read_addons(entries, sources)
        return dataclasses.replace(network, objects=networks.fill_in(network.objects, settings))

    def _fetch(self, url: str, has_checksum: bool) -> bytes:
        bundled = self.folder / bundle.url_member(url) if self.folder else None
        content = bundled.read_bytes() if bundled and bundled.exists() else manifests.download(url, has_checksum)
        return self.downloads.setdefault(url, content)

    def _payload(
        self, roles: frozenset[str], architecture: str, distribution: str, images: tuple[str, ...]
    ) -> list[Piece]:
        """All but the programs of releases."""
        pieces: list[Piece] = []
        for item in (item for item in self._settings.software if item.roles & roles):
            with self.blaming("slipway_software"):
                pieces += self.software.pieces(item, architecture)
        pulled = [self.folder / name for name in self.manifest.pulled.get(architecture, []) if self.folder]
        for archive in [*map(self.image_archive, images), *pulled]:
            with self.blaming("slipway_images"):
                pieces.append(image_piece(self.store, archive))
        member = bundle.packages_member(distribution, architecture)
        if self.folder and member in self.manifest.sha256:
            pieces.append(offline_piece(self.store, self.folder / member))
        return pieces
