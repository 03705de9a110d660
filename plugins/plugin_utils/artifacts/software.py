"""Finding the items of `slipway_software` on the controller, and where their files go on a host."""

from __future__ import annotations

import glob
import os
import tarfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ...module_utils import flags, layout
from ...module_utils.components.software import HOLDING_DIR
from ...module_utils.errors import SlipwayError
from ...module_utils.host.system.offline_packages import ARCHIVE
from ..settings.software import Item
from . import bundle, images
from .store import Artifact, Store

# eggo's layout.
FOLDERS = {"pkg": "pkg", "bin": "bin", "file": "file", "dir": "dir", "image": "image", "yaml": "file", "shell": "file"}


@dataclass(frozen=True)
class Piece:
    """One file for a host."""

    kind: str  # package, file, program, image, or offline for the bundle's packages
    path: str
    artifact: Artifact
    image_names: tuple[str, ...] = ()
    mode: int = 0o644  # of a file or a program
    # The files that it makes the API server read, if it is a configuration of that.
    references: tuple[str, ...] = ()
    # The files in the bundle's packages.
    members: tuple[str, ...] = ()


def image_piece(store: Store, archive: Path) -> Piece:
    artifact = store.local_file(archive)
    names = store.remembered(f"names {artifact.digest}", lambda: images.names_in(archive))
    return Piece("image", f"{layout.IMAGE_DIR}/{artifact.digest[:16]}.tar", artifact, tuple(names))


def offline_piece(store: Store, archive: Path) -> Piece:
    def names() -> list[str]:
        with tarfile.open(archive) as packages:
            return packages.getnames()

    artifact = store.local_file(archive)
    return Piece("offline", ARCHIVE, artifact, members=tuple(store.remembered(f"members {artifact.digest}", names)))


def is_url(name: str) -> bool:
    return name.startswith(("http://", "https://"))


@dataclass
class Software:
    store: Store
    locate: Callable[[str], Path]
    sources: Mapping[str, str]
    bundled: Path | None

    def find(self, kind: str, name: str, architecture: str) -> list[Path]:
        if self.bundled and (own := self.bundled / bundle.software_member(kind, name, architecture)).is_dir():
            return sorted(own.iterdir())
        if self.sources and architecture not in self.sources:
            raise SlipwayError(f"slipway_software_source has nothing for {architecture}.")
        source = self.store.unpacked(self.locate(self.sources[architecture])) if self.sources else None
        path = source / FOLDERS[kind] / name if source else self.locate(name)
        # As in eggo, a package's name is the start of its file's.
        found = sorted(map(Path, glob.glob(glob.escape(str(path)) + "*"))) if kind == "pkg" else [path]
        if not (found and (found[0].is_dir() if kind == "dir" else found[0].exists())):
            place = f"{FOLDERS[kind]}/{name} in {self.sources[architecture]}" if source else path
            raise SlipwayError(f"the {kind} {name} is missing: there is no {place}.")
        return found

    def pieces(self, item: Item, architecture: str) -> Iterator[Piece]:
        if item.type in ("repo", "yaml", "shell"):
            return
        for path in (path for name in item.names for path in self.find(item.type, name, architecture)):
            if item.type == "image":
                yield image_piece(self.store, path)
            elif item.type == "pkg":
                yield Piece("package", f"{HOLDING_DIR}/{path.name}", self.store.local_file(path))
            else:
                for file in _files_in(path):
                    runs = item.type == "bin" or bool(file.stat().st_mode & 0o100)
                    target = os.path.join(item.dst, file.relative_to(path.parent))
                    readers = bundle.readers(file, path)
                    yield Piece(
                        "program" if runs else "file",
                        target,
                        self.store.local_file(file),
                        mode=0o600 | readers | (0o100 | readers >> 2 if runs else 0),
                        references=() if runs else tuple(flags.referred(str(file), target)),
                    )


def _files_in(path: Path) -> list[Path]:
    found = sorted(each for each in path.rglob("*") if each.is_file()) if path.is_dir() else [path]
    if not found:
        raise SlipwayError(
            f"{path} has no file, as if it had not been fetched, and the hosts would lose those that came from it. "
            "Fill it, or take it off the list."
        )
    return found
