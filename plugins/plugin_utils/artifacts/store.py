"""The controller's cache of programs: each release is fetched, checked and unpacked once."""

from __future__ import annotations

import fcntl
import gzip
import hashlib
import http.client
import json
import os
import re
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast
from urllib.parse import unquote, urlsplit

from ansible.module_utils import urls

from ...module_utils.errors import SlipwayError
from ...module_utils.host.system.files import drafting, file_digest, stamp
from ..settings import values
from . import offline, pruning
from .releases import BUILDS, Release
from .unpacking import unpack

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
        self._unpacked: dict[Path, Path] = {}
        self._wanted: set[tuple[str, str, str]] = set()

    def programs(self, name: str, version: str, architecture: str) -> dict[str, Artifact]:
        """Path on a host -> artifact, for each program of a release."""
        key = (name, version, architecture)
        if key not in self._resolved:
            try:
                self._resolved[key] = self._resolve(BUILDS[name], version, architecture)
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
            if not self._folder and (name, version, architecture) not in self._wanted:
                # A release that a cluster runs is in use, even while no host needs it sent.
                self._wanted.add((name, version, architecture))
                pruning.note_use(self._place(_downloaded(self.url_of(name, version, architecture), BUILDS[name])))
        except SlipwayError:
            programs = {}  # raised again if a host needs it
        return {path: artifact.digest for path, artifact in programs.items()}

    def local_file(self, path: Path) -> Artifact:
        return Artifact(str(path), self.remembered([str(path), stamp(str(path))], lambda: file_digest(str(path))))

    def remembered(self, key: Any, work_out: Callable[[], Any]) -> Any:
        memo = self._entry(key, ".json")
        try:
            return json.loads(memo.read_text())
        except (OSError, ValueError):
            pruning.prune(self._cache)
            memo.write_text(json.dumps(value := work_out()))
            return value

    def unpacked(self, archive: Path) -> Path:
        """A folder is given back as it is."""
        if archive.is_dir():
            return archive
        offline.stop_here()
        if archive not in self._unpacked:
            self._unpacked[archive] = self._content_of(archive)
        return self._unpacked[archive]

    def compressed(self, artifact: Artifact, scratch: Path) -> Path:
        """Made once, however many hosts ask. What is not from the cache may be secret, and is kept in `scratch`."""
        keeper = self if Path(artifact.source).is_relative_to(self._cache) else Store(scratch)
        entry = keeper._entry(["gzip", artifact.digest, stamp(artifact.source)])
        with _alone_in(entry):
            if not (entry / "content.gz").exists():
                pruning.prune(self._cache)
                with drafting(str(entry / "content.gz")) as draft:
                    with open(artifact.source, "rb") as source, gzip.open(draft, "wb", compresslevel=6) as packed:
                        shutil.copyfileobj(source, packed, 1 << 20)
                    with open(draft, "rb") as written:
                        os.fsync(written.fileno())
                    os.replace(draft, entry / "content.gz")
        return entry / "content.gz"

    def pinned(self, location: str, digest: str) -> Path:
        """A file whose checksum Slipway itself knows."""
        kept = self._entry([location, digest], ".yaml")
        if not kept.exists() or file_digest(str(kept)) != digest:
            with self._scratch() as scratch:
                self._download(self._address(location), scratch / "download", digest)
                (scratch / "download").replace(kept)
        return kept

    def keep(self, name: str, file: Path) -> None:
        entry = self._entry(["kept", name])
        with _alone_in(entry):
            shutil.copyfile(file, entry / "draft")
            (entry / "draft").replace(entry / "content")
            (entry / "digest").write_text(file_digest(str(file)))

    def kept(self, name: str) -> Path | None:
        """The last file that `keep` was given under this name, unless it has been damaged."""
        entry = self._entry(["kept", name])
        with suppress(OSError, ValueError):
            if (entry / "digest").read_text() == file_digest(str(entry / "content")):
                return entry / "content"
        return None

    @contextmanager
    def reading(self, location: str) -> Iterator[tuple[str, IO[bytes]]]:
        """Its address and its content, which the caller must verify."""
        address = self._address(location)
        try:
            with self._open(address) as source:
                yield address, source
        except READ_FAILURES as error:
            raise self._unreadable(address, error) from None

    def url_of(self, name: str, version: str, architecture: str) -> str:
        return self._address(BUILDS[name].location("{file}", version, architecture))

    def copy_release(self, name: str, version: str, architecture: str, folder: Path) -> None:
        """As it was published, into a folder with the layout of a mirror."""
        release = BUILDS[name]
        file, checksums = (release.location(t, version, architecture) for t in ("{file}", release.checksums))
        expected = self._checksum(self._address(checksums), PurePosixPath(file).name)
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        self._download(self._address(file), folder / file, expected)
        with (folder / checksums).open("a") as listing:
            listing.write(f"{expected}  {PurePosixPath(file).name}\n")

    def _entry(self, identity: Any, suffix: str = "") -> Path:
        self._cache.mkdir(parents=True, exist_ok=True)
        # It has the operator's archives unpacked. A volume of another owner's keeps its mode, and each entry is closed.
        with suppress(PermissionError):
            self._cache.chmod(0o700)
        pruning.note_use(entry := self._place(identity).with_suffix(suffix))
        return entry

    def _place(self, identity: Any) -> Path:
        return self._cache / hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        pruning.prune(self._cache)
        with tempfile.TemporaryDirectory(dir=self._cache, prefix="partial-") as scratch:
            yield Path(scratch)

    def _content_of(self, archive: Path) -> Path:
        """All copies of an archive share it, so a new copy would mend no damage, and that is looked for here."""
        before = stamp(str(archive))
        with _alone_in(self._entry(["hashing", str(archive)])):
            entry = self._entry(["unpacked", self.local_file(archive).digest])
        with _alone_in(entry):
            with suppress(OSError, ValueError):
                if json.loads((entry / "files.json").read_text()) == _files_in(entry / "content"):
                    return entry / "content"
            with self._scratch() as scratch:
                unpack(archive, scratch / "content")
                if stamp(str(archive)) != before:
                    raise SlipwayError(f"{archive} changed while it was read. Run again.")
                pruning.set_aside(entry / "content", self._cache)
                (entry / "files.json").write_text(json.dumps(_files_in(scratch / "content")))
                (scratch / "content").rename(entry / "content")
        return entry / "content"

    def _resolve(self, release: Release, version: str, architecture: str) -> dict[str, Artifact]:
        file, checksums = (
            self._address(release.location(t, version, architecture)) for t in ("{file}", release.checksums)
        )
        # A folder's file is known by its content, wherever it lies. A download must be found without the server.
        digest = self._verified(file, checksums) if self._folder else ""
        entry = self._entry([digest, release.programs] if digest else _downloaded(file, release))
        origin = [digest] if digest else []
        if cached := _cached(entry, origin, release):
            return cached
        with _alone_in(entry):
            if cached := _cached(entry, origin, release):
                return cached
            with self._scratch() as scratch:
                expected = digest or self._checksum(checksums, PurePosixPath(file).name)
                self._download(file, scratch / "download", expected)
                kept = _keep(entry, origin, _unpack(release, scratch / "download", file))
        pruning.prune(self._cache, has_downloaded=not self._folder)
        return kept

    def _verified(self, file: str, checksums: str) -> str:
        """The digest of a folder's file."""
        expected = self._checksum(checksums, PurePosixPath(file).name)
        try:
            actual = self.local_file(Path(file)).digest
        except OSError as error:
            raise self._unreadable(str(error.filename or file), error) from None
        _compare(file, actual, expected)
        return actual

    def _address(self, location: str) -> str:
        """Without the mirror's login, so that it can be shown."""
        if self._folder:
            return str(self._folder / location)
        try:
            base = values.without_login(values.web_url(self._mirror)) if self._mirror else "https:/"
        except ValueError as error:
            raise SlipwayError(f"The mirror is not valid: {error}.") from None
        return f"{base}/{location}"

    def _open(self, address: str) -> IO[bytes]:
        offline.stop_here()
        if self._folder:
            return open(address, "rb")
        mirror = urlsplit(self._mirror)
        login = {"url_username": unquote(mirror.username or ""), "url_password": unquote(mirror.password or "")}
        # Some servers label a .tar.gz as gzip-encoded, but its checksum is that of the compressed file.
        return cast("IO[bytes]", urls.open_url(address, timeout=30, decompress=False, **login))

    def _unreadable(self, address: str, error: Exception) -> SlipwayError:
        cause = getattr(error, "strerror", None) or error
        advice = "Check the version, and slipway_bundle or slipway_mirror."
        return SlipwayError(f"{address} cannot be read: {cause}. {advice}")

    def _checksum(self, address: str, file_name: str) -> str:
        try:
            with self._open(address) as source:
                listing = source.read(1 << 20).decode("utf-8-sig", errors="replace")
        except READ_FAILURES as error:
            raise self._unreadable(address, error) from None
        for digest, name in re.findall(r"^([0-9a-fA-F]{64})(?:[ \t]+\*?(\S+))?\s*$", listing, re.MULTILINE):
            if not name or PurePosixPath(name).name == file_name:
                return str(digest).lower()
        raise SlipwayError(f"{address} has no SHA-256 checksum for {file_name}.")

    def _download(self, address: str, target: Path, expected: str) -> None:
        try:
            with self._open(address) as source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy, 1 << 20)
                # http.client takes a connection that closes early for the end of the file.
                if missing := getattr(source, "length", None):
                    raise SlipwayError(f"The download of {address} ended {missing} bytes early. Run again.")
        except READ_FAILURES as error:
            raise self._unreadable(address, error) from None
        _compare(address, file_digest(str(target)), expected)


def _downloaded(address: str, release: Release) -> list[Any]:
    """What names its entry in the cache."""
    return [address, sorted(release.programs)]


def _compare(address: str, actual: str, expected: str) -> None:
    if actual != expected:
        raise SlipwayError(
            f"{address} has the wrong checksum: its SHA-256 is {actual}, but the published one is "
            f"{expected}. Replace the file with the official one."
        )


def _files_in(folder: Path) -> dict[str, list[int]]:
    """Each one's size and time of writing. A folder that is missing is an error."""
    folder.stat()
    return {str(path.relative_to(folder)): stamp(str(path))[:2] for path in folder.rglob("*") if path.is_file()}


@contextmanager
def _alone_in(entry: Path) -> Iterator[None]:
    """Each host's task runs in a worker of its own, and they all ask for a release at once."""
    entry.mkdir(mode=0o700, exist_ok=True)
    with (entry / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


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
                    # Some run on the controller.
                    download.with_name(name).chmod(0o755)
    except (tarfile.TarError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise SlipwayError(f"{address} is not a readable archive: {error}.") from None
    if missing := [name for name, path in wanted.items() if path not in unpacked]:
        raise SlipwayError(f"{address} lacks {', '.join(missing)}.")
    return unpacked


def _kept_at(entry: Path, path: str) -> str:
    return str(entry / PurePosixPath(path).name)


def _keep(entry: Path, origin: list[Any], programs: dict[str, Path]) -> dict[str, Artifact]:
    kept = {path: Artifact(_kept_at(entry, path), file_digest(str(file))) for path, file in programs.items()}
    for path, file in programs.items():
        file.replace(kept[path].source)
    index = {path: {"digest": each.digest, "stamp": stamp(each.source)} for path, each in kept.items()}
    draft = entry / "index.new"
    draft.write_text(json.dumps({"origin": origin, "programs": index}))
    draft.replace(entry / "index.json")
    return kept


def _cached(entry: Path, origin: list[Any], release: Release) -> dict[str, Artifact] | None:
    """The entry, unless its origin has changed or one of its files has been damaged."""
    try:
        index = json.loads((entry / "index.json").read_text())
        kept = {path: Artifact(_kept_at(entry, path), index["programs"][path]["digest"]) for path in release.programs}
        sound = index["origin"] == origin and all(
            stamp(each.source) == index["programs"][path]["stamp"] or file_digest(each.source) == each.digest
            for path, each in kept.items()
        )
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return kept if sound else None
