"""An offline bundle: a mirror's layout, the rest that a cluster needs, and a manifest of it all."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
import tarfile
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import quote

from ...module_utils.errors import SlipwayError
from ...module_utils.host.system.files import file_digest
from ..settings.inventory import listing
from .releases import BUILDS
from .store import Store

FORMAT = 1
MANIFEST = "slipway-bundle.json"


@dataclass
class Manifest:
    versions: dict[str, str] = field(default_factory=dict)
    # An entry of `slipway_images` -> its member.
    archives: dict[str, str] = field(default_factory=dict)
    # Architecture -> the members with images that every node gets.
    pulled: dict[str, list[str]] = field(default_factory=dict)
    sha256: dict[str, str] = field(default_factory=dict)


def destination(named: str, output_dir: str) -> str:
    return named or f"{output_dir}/bundle.tar"


def packages_member(distribution: str, architecture: str) -> str:
    return f"packages/{distribution}-{architecture}.tar"


def software_member(kind: str, name: str, architecture: str) -> str:
    return f"software/{architecture}/{kind}/{quote(name, safe='')}"


def url_member(url: str) -> str:
    return f"downloads/{hashlib.sha256(url.encode()).hexdigest()}"


def chart_member(repo: str, name: str, version: str) -> str:
    return f"charts/{name}-{hashlib.sha256(json.dumps([repo, name, version]).encode()).hexdigest()[:32]}.tgz"


def base_member(url: str, field: str) -> str:
    """For a remote base or file of a kustomization."""
    return f"bases/{hashlib.sha256(json.dumps([url, field]).encode()).hexdigest()[:32]}.tar"


def readers(file: Path, top: Path) -> int:
    """Whether its group and others may read a file, as bits of a mode. A closed folder up to `top` keeps them out."""
    bits = file.stat().st_mode & 0o044
    for folder in (each for each in file.parents if each.is_relative_to(top)):
        bits &= folder.stat().st_mode << 2
    return bits


def read(folder: Path, store: Store) -> Manifest:
    """Checks every member. A plain mirror has no manifest, and so an empty one."""
    if not (folder / MANIFEST).exists():
        return Manifest()
    try:
        fields = json.loads((folder / MANIFEST).read_text())
        if (found := fields.pop("format")) != FORMAT:
            raise SlipwayError(f"it has format {found}, which needs a newer Slipway.")
        manifest = Manifest(**fields)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise SlipwayError(f"its {MANIFEST} is damaged.") from None
    missing = [name for name in manifest.sha256 if not (folder / name).is_file()]
    present = manifest.sha256.keys() - missing
    damaged = [name for name in present if store.local_file(folder / name).digest != manifest.sha256[name]]
    faults = [f"{what}: {listing(names, 20)}" for what, names in (("missing", missing), ("damaged", damaged)) if names]
    if faults:
        raise SlipwayError(f"these members are {'; and these are '.join(faults)}. Make or copy the bundle again.")
    return manifest


def held_versions(folder: Path, manifest: Manifest) -> dict[str, list[str]]:
    """By project: those that it was made for, or in a plain mirror all that it has."""
    if manifest.versions:
        return {project: [version] for project, version in manifest.versions.items()}
    held: dict[str, set[str]] = {}
    for build in BUILDS.values():
        for file in folder.glob(build.location("{file}", "*", "*")):
            held.setdefault(build.project, set()).update(
                re.findall(r"(?:/|/helm-)v(\d+\.\d+\.\d+)(?:/|-linux)", str(file.relative_to(folder)))
            )
    return {project: sorted(versions) for project, versions in held.items()}


def write(folder: Path, manifest: Manifest, target: Path) -> None:
    members = sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
    manifest.sha256 = {name: file_digest(str(folder / name)) for name in members}
    (folder / MANIFEST).write_text(json.dumps({"format": FORMAT, **asdict(manifest)}, indent=1, sort_keys=True))
    target.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=".bundle-")
    try:
        compressed = target.name.endswith("gz")
        with os.fdopen(descriptor, "wb") as file:
            options = {"mode": "w:gz", "compresslevel": 3} if compressed else {"mode": "w"}
            with tarfile.open(fileobj=file, dereference=True, **options) as archive:
                for name in (MANIFEST, *members):
                    archive.add(folder / name, name, filter=functools.partial(_as_readable, folder))
        os.replace(draft, target)
    finally:
        Path(draft).unlink(missing_ok=True)


def _as_readable(folder: Path, member: tarfile.TarInfo) -> tarfile.TarInfo:
    """A bundle holds no folders, so the files of a closed one are closed themselves."""
    parts = Path(member.name).parts
    if parts[0] == "software":
        # Below those that `software_member` names.
        member.mode &= ~0o044 | readers(folder / member.name, folder.joinpath(*parts[:5]))
    return member
