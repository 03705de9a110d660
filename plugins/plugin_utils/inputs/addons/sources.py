"""All that reading addons takes from outside."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from ...artifacts.tools import Tools
from ...settings.registries import Registry
from ..manifests import Fetch, Locate, Render, download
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

    def bundled(self, member: str) -> Path | None:
        return self.bundle / member if self.bundle and (self.bundle / member).is_file() else None
