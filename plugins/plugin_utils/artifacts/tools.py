"""helm and kustomize. They are fetched like any release, but only once an addon needs them."""

from __future__ import annotations

import platform
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...module_utils.errors import SlipwayError
from ..settings.values import version_key
from . import offline, version_table
from .releases import ARCHITECTURES, TOOLS
from .store import Artifact, Store, default_cache


@dataclass(frozen=True)
class Tools:
    """Plain values, so that one task can hand it to another. `mirror` may hold a login."""

    versions: dict[str, str]
    mirror: str = ""
    folder: str = ""

    @property
    def store(self) -> Store:
        return Store(default_cache(), self.mirror, Path(self.folder) if self.folder else None)

    def program(self, name: str, architecture: str = "") -> Artifact:
        """For a host's architecture, or else for the controller's."""
        version, oldest = self.versions[name], version_table.TOOLS[name].oldest
        if version_key(version) < version_key(oldest):
            raise SlipwayError(f"slipway_{name}_version is {version}, but Slipway needs {oldest} or later.")
        offline.stop_here()
        try:
            (program,) = self.store.programs(name, version, architecture or controller_architecture()).values()
        except SlipwayError as error:
            lacking = f" A bundle has {name} if it was made for addons that need it, or with slipway_{name}_version."
            raise SlipwayError(f"{name} {version} is needed, but {error}{lacking if self.folder else ''}") from None
        return program


def chosen(named: Mapping[str, str], held: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Each one's version: the one that is named, else the newest that the bundle holds, else the default."""
    return {
        name: named.get(name) or max(held.get(name, ()), key=version_key, default=version_table.TOOLS[name].default)
        for name in TOOLS
    }


def controller_architecture() -> str:
    machine = platform.machine().lower()
    if sys.platform != "linux" or machine not in ARCHITECTURES:
        raise SlipwayError(f"the controller is {sys.platform} on {machine}, and not Linux on amd64 or arm64.")
    return ARCHITECTURES[machine]
