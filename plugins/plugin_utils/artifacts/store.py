"""The controller's cache of programs: each release is fetched, checked and unpacked once."""

from __future__ import annotations

import hashlib
import http.client
import json
import os
import re
import shutil
import tarfile
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from ansible.module_utils import urls

from ...module_utils.errors import SlipwayError
from ...module_utils.host.files import file_digest, stamp
from .releases import RELEASES, Release

READ_FAILURES = (OSError, http.client.HTTPException, urls.ConnectionError)


@dataclass(frozen=True)
class Artifact:
    source: str  # on the controller
    digest: str


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "slipway"


class Store:
    def __init__(self, cache: Path, mirror: str = "", folder: Path | None = None) -> None:
        self._cache = cache
        self._mirror = mirror
        self._folder = folder
        self._resolved: dict[tuple[str, str, str], dict[str, Artifact] | SlipwayError] = {}

    def programs(self, name: str, version: str, architecture: str) -> dict[str, Artifact]:
        """Path on a host -> artifact, for each program of a release."""
        key = (name, version, architecture)
        if key not in self._resolved:
            try:
                self._resolved[key] = self._resolve(RELEASES[name], version, architecture)
            except SlipwayError as error:
                self._resolved[key] = error
        found = self._resolved[key]
        if isinstance(found, SlipwayError):
            raise found
        return found

    def local_digests(self, name: str, version: str, architecture: str) -> dict[str, str]:
        """What is known without a download. A published version never changes, but a folder's file may."""
        try:
            programs = self.programs(name, version, architecture) if self._folder else {}
        except SlipwayError:
            programs = {}  # raised again if a host needs it
        return {path: artifact.digest for path, artifact in programs.items()}

    def local_file(self, path: Path) -> Artifact:
        memo = self._entry([str(path), stamp(str(path))]).with_suffix(".sha256")
        if not memo.exists() or len(memo.read_text()) != 64:
            memo.write_text(file_digest(str(path)))
        return Artifact(str(path), memo.read_text())

    def _entry(self, identity: Any) -> Path:
        self._cache.mkdir(parents=True, exist_ok=True)
        return self._cache / hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]

    def _resolve(self, release: Release, version: str, architecture: str) -> dict[str, Artifact]:
        file, checksums = (
            self._address(release.location(t, version, architecture)) for t in ("{file}", release.checksums)
        )
        entry = self._entry([file, sorted(release.programs)])
        origin = [stamp(path) for path in (file, checksums) if self._folder and os.path.exists(path)]
        if (cached := _cached(entry, origin)) is None:
            with tempfile.TemporaryDirectory(dir=self._cache, prefix="partial-") as scratch:
                expected = self._checksum(checksums, PurePosixPath(file).name)
                self._download(file, Path(scratch, "download"), expected)
                _keep(entry, origin, _unpack(release, Path(scratch, "download"), _public(file)))
            cached = _cached(entry, origin) or {}
        return cached

    def _address(self, location: str) -> str:
        return str(self._folder / location) if self._folder else f"{self._mirror or 'https:/'}/{location}"

    def _open(self, address: str) -> IO[bytes]:
        return open(address, "rb") if self._folder else cast("IO[bytes]", urls.open_url(address, timeout=30))

    def _unreadable(self, address: str, error: Exception) -> SlipwayError:
        cause = getattr(error, "strerror", None) or error
        advice = "Check the version, and slipway_bundle or slipway_mirror."
        return SlipwayError(f"{_public(address)} cannot be read: {cause}. {advice}")

    def _checksum(self, address: str, file_name: str) -> str:
        try:
            with self._open(address) as source:
                listing = source.read(1 << 20).decode("utf-8-sig", errors="replace")
        except READ_FAILURES as error:
            raise self._unreadable(address, error) from None
        for digest, name in re.findall(r"^([0-9a-fA-F]{64})(?:[ \t]+\*?(\S+))?\s*$", listing, re.MULTILINE):
            if not name or PurePosixPath(name).name == file_name:
                return str(digest).lower()
        raise SlipwayError(f"{_public(address)} has no SHA-256 checksum for {file_name}.")

    def _download(self, address: str, target: Path, expected: str) -> None:
        try:
            with self._open(address) as source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy, 1 << 20)
        except READ_FAILURES as error:
            raise self._unreadable(address, error) from None
        if (actual := file_digest(str(target))) != expected:
            raise SlipwayError(
                f"{_public(address)} has the wrong checksum: its SHA-256 is {actual}, but the published one is "
                f"{expected}. Replace the file with the official one."
            )


def _public(address: str) -> str:
    return re.sub(r"//[^/@]*@", "//", address)


def _unpack(release: Release, download: Path, address: str) -> dict[str, Path]:
    wanted = {member: path for path, member in release.programs.items() if member}
    if not wanted:
        return dict.fromkeys(release.programs, download)
    unpacked = {}
    try:
        with tarfile.open(download) as archive:
            for member in archive:
                # Written under our own names, so no member decides where it lands.
                name = PurePosixPath(member.name).name
                if name in wanted and member.isfile() and (content := archive.extractfile(member)):
                    unpacked[wanted[name]] = download.with_name(name)
                    with download.with_name(name).open("wb") as copy:
                        shutil.copyfileobj(content, copy, 1 << 20)
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise SlipwayError(f"{address} is not a readable archive: {error}.") from None
    if missing := [name for name, path in wanted.items() if path not in unpacked]:
        raise SlipwayError(f"{address} lacks {', '.join(missing)}.")
    return unpacked


def _keep(entry: Path, origin: list[Any], programs: dict[str, Path]) -> None:
    entry.mkdir(exist_ok=True)
    index = {}
    for path, unpacked in programs.items():
        digest = file_digest(str(unpacked))
        kept = unpacked.replace(entry / PurePosixPath(path).name)
        index[path] = {"source": str(kept), "digest": digest, "stamp": stamp(str(kept))}
    draft = entry / f"index.{os.getpid()}"
    draft.write_text(json.dumps({"origin": origin, "programs": index}))
    draft.replace(entry / "index.json")


def _cached(entry: Path, origin: list[Any]) -> dict[str, Artifact] | None:
    """The entry, unless its origin has changed or one of its files has been damaged."""
    try:
        index = json.loads((entry / "index.json").read_text())
        sound = index["origin"] == origin and all(
            stamp(each["source"]) == each["stamp"] or file_digest(each["source"]) == each["digest"]
            for each in index["programs"].values()
        )
    except (OSError, ValueError, KeyError):
        return None
    return (
        {path: Artifact(each["source"], each["digest"]) for path, each in index["programs"].items()} if sound else None
    )
