"""One folder of a project's source at a tag, pinned by its files: GitHub does not promise the bytes of its archives."""

from __future__ import annotations

import gzip
import hashlib
import io
import tarfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from ...module_utils.errors import SlipwayError
from .store import Store

MAX_BYTES = 32 * 2**20
Files = Mapping[str, bytes]


@dataclass(frozen=True)
class Source:
    # OWNER/NAME on GitHub.
    repository: str
    tag: str
    folder: str
    # See `digest_of`.
    sha256: str

    @property
    def location(self) -> str:
        """Which is also the path in a mirror."""
        return f"github.com/{self.repository}/archive/refs/tags/{self.tag}.tar.gz"


def digest_of(files: Files) -> str:
    """As by `find . -type f | LC_ALL=C sort | xargs sha256sum | sha256sum` in the folder."""
    lines = (f"{hashlib.sha256(files[name]).hexdigest()}  ./{name}\n" for name in sorted(files))
    return hashlib.sha256("".join(lines).encode(errors="surrogateescape")).hexdigest()


def fetch(store: Store, source: Source, folder: Path) -> Path:
    """Fills the folder. Returns an archive of only those files, which can stand in for upstream's in a bundle."""
    name, archive = f"{source.location} {source.sha256}", folder.with_suffix(".tar.gz")
    if kept := store.kept(name):
        with kept.open("rb") as stream:
            files = _verified(stream, source, str(kept))
    else:
        with store.reading(source.location) as (address, download):
            files = _verified(download, source, address)
    archive.write_bytes(packed(files, f"source/{source.folder}"))
    if not kept:
        store.keep(name, archive)
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return archive


def packed(files: Files, folder: str) -> bytes:
    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w") as archive:
        for name, content in sorted(files.items()):
            member = tarfile.TarInfo(f"{folder}/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return gzip.compress(plain.getvalue(), mtime=0)


def _verified(stream: IO[bytes], source: Source, address: str) -> Files:
    """Nothing is written before the digest has vouched for the names too."""
    files, room = {}, MAX_BYTES
    try:
        # tarfile's own unpacking of a stream takes a cut for the end.
        with gzip.open(stream) as plain, tarfile.open(fileobj=plain, mode="r|") as archive:
            for member in archive:
                # The first part is named after the project and the tag.
                path = PurePosixPath(*PurePosixPath(member.name).parts[1:])
                if member.isfile() and path.is_relative_to(source.folder) and (content := archive.extractfile(member)):
                    if (room := room - member.size) < 0:
                        raise SlipwayError(f"{address} has more than {MAX_BYTES // 2**20} MiB in {source.folder}.")
                    files[str(path.relative_to(source.folder))] = content.read()
    except (tarfile.TarError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise SlipwayError(f"{address} is truncated or damaged, or is no .tar.gz: {error}.") from None
    if (actual := digest_of(files)) != source.sha256:
        raise SlipwayError(
            f"{address} has the wrong content: the SHA-256 of its {len(files)} files in {source.folder} is {actual}, "
            f"but that of the release is {source.sha256}. Replace the file with the official one."
        )
    return files
