"""All that reading addons takes from outside."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from ...artifacts.tools import Tools
from ...settings.registries import Registry
from ..manifests import MAX_BYTES, Fetch, Locate, Render, download
from ..vaults import Passwords


@dataclass(frozen=True)
class Sources:
    locate: Locate
    render: Render
    tools: Tools
    # A private folder that goes with the run. It is made when it is first needed.
    scratch: Path
    fetch: Fetch = download
    vaults: Passwords = field(default_factory=list)
    registries: Mapping[str, Registry] = field(default_factory=dict)
    # The version that charts are rendered for. Empty: Helm's own guess.
    kubernetes_version: Callable[[], str] = str
    # The vaulted texts that the list is worked out from, and those that a template of the operator's draws on.
    vaulted: Callable[[], Iterable[str]] = tuple
    vaulted_in: Callable[[str], Iterable[str]] = lambda _template: ()
    bundle: Path | None = None
    # Whether a bundle is being made. `taken` then gains each member that it needs, with the file for it.
    is_bundling: bool = False
    taken: dict[str, Path] = field(default_factory=dict)

    def new_folder(self) -> Path:
        self.scratch.mkdir(mode=0o700, exist_ok=True)
        return Path(mkdtemp(dir=self.scratch))

    def copy(self, folder: Path, target: Path, keeps_links: bool) -> None:
        """One that can be added to, and removed with the run, whatever the modes of the folder."""

        def left_out(parent: str, names: list[str]) -> list[str]:
            return [name for name in names if not self._is_copied(Path(parent, name), keeps_links)]

        shutil.copytree(folder, target, symlinks=keeps_links, ignore=left_out)
        for each, _folders, _files in os.walk(target):
            os.chmod(each, 0o700)

    def _is_copied(self, path: Path, keeps_links: bool) -> bool:
        """The folder may be a whole project's, with its history and a bundle."""
        if keeps_links and path.is_symlink():
            return True
        is_small = path.is_dir() or (path.is_file() and path.stat().st_size <= MAX_BYTES)
        return is_small and os.access(path, os.R_OK) and path.name != ".git" and path != self.scratch

    def bundled(self, member: str) -> Path | None:
        return self.bundle / member if self.bundle and (self.bundle / member).is_file() else None
