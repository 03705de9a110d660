"""The backup archive: a gzipped tar of a manifest, etcd's snapshot and the cluster's keys."""

from __future__ import annotations

import gzip
import hashlib
import io
import json
import os
import tarfile
import zlib
from typing import IO, Any

FORMAT = 1
MANIFEST = "manifest.json"
SNAPSHOT = "snapshot.db"
# A key's member is this and its path on a host.
KEYS = "keys"
SMALL_BYTES = 1 << 20


class Unusable(Exception):
    """Completes "the archive ..."."""


def write(path: str, manifest: dict[str, Any], snapshot: str, keys: dict[str, bytes]) -> None:
    members = {KEYS + name: content for name, content in keys.items()}
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
    members[MANIFEST] = json.dumps({"format": FORMAT, **manifest, "sha256": digests}, indent=1).encode()
    with open(path, "wb") as file:
        with tarfile.open(fileobj=file, mode="w:gz", compresslevel=3) as archive:
            for name, content in members.items():
                archive.addfile(_header(name, len(content)), io.BytesIO(content))
            with open(snapshot, "rb") as source:
                archive.addfile(_header(SNAPSHOT, os.path.getsize(snapshot)), source)
        file.flush()
        os.fsync(file.fileno())


def read(source: IO[bytes], snapshot: str = os.devnull) -> tuple[dict[str, Any], dict[str, str]]:
    """Check all of the archive. Returns its manifest and its keys by path, and writes its snapshot."""
    small, snapshot_is_whole = {}, False
    try:
        with gzip.GzipFile(fileobj=source) as plain, tarfile.open(fileobj=plain, mode="r|") as archive:
            for member in archive:
                content = archive.extractfile(member) if member.isfile() else None
                if content and member.name == SNAPSHOT:
                    snapshot_is_whole = _copy_snapshot(content, member.size, snapshot)
                elif content and member.size < SMALL_BYTES:
                    small[member.name] = content.read()
            # gzip's own checksum comes last.
            while plain.read(SMALL_BYTES):
                pass
        manifest = json.loads(small[MANIFEST])
        if manifest["format"] != FORMAT:
            raise Unusable(f"has format {manifest['format']}, which needs a newer Slipway")
        digests = manifest["sha256"].items()
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise Unusable(f"is truncated or damaged ({error})") from None
    except (KeyError, ValueError, TypeError, AttributeError):
        raise Unusable("is not a backup of Slipway's") from None
    damaged = [name for name, digest in digests if hashlib.sha256(small.get(name, b"")).hexdigest() != digest]
    if damaged or not snapshot_is_whole:
        raise Unusable(f"has no sound copy of {', '.join(damaged or [SNAPSHOT])}")
    return manifest, {name[len(KEYS) :]: small[name].decode() for name, _digest in digests}


def without_secrets(keys: dict[str, str]) -> dict[str, str]:
    return {path: text for path, text in keys.items() if path.endswith((".crt", ".pub", "/rotation.json"))}


def _header(name: str, size: int) -> tarfile.TarInfo:
    header = tarfile.TarInfo(name)
    header.size, header.mode = size, 0o600
    return header


def _copy_snapshot(source: IO[bytes], size: int, target: str) -> bool:
    """etcd ends a snapshot with the SHA-256 of all before."""
    digest = hashlib.sha256()
    left = size - digest.digest_size
    with open(target, "wb") as copy:
        while left > 0 and (block := source.read(min(left, SMALL_BYTES))):
            digest.update(block)
            left -= copy.write(block)
        copy.write(trailer := source.read())
    return size > digest.digest_size and trailer == digest.digest()
