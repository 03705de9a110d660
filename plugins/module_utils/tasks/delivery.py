"""The host's side of the `binaries` module."""

from __future__ import annotations

import gzip
import os
import platform
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ..entry import Call
from ..errors import SlipwayError
from ..host.inspection.facts import glibc
from ..host.reconcile import staging
from ..host.system import download, files
from ..host.system.lock import host_lock


def receive_binaries(call: Call) -> dict[str, Any]:
    if call.params["inspect"]:
        digests = {path: _next_digest(path) for path in call.params["inspect"]}
        return {"changed": False, "machine": platform.machine(), "glibc": glibc(), "digests": digests}
    with _receiving(call) as draft:
        for upload in call.params["uploads"]:
            _take(upload, draft)
        for release in call.params["downloads"]:
            for path in download.programs(release["url"], release["members"], draft, call.deadline):
                _accept(draft, path, release["digests"][path])
    return {"changed": bool(call.params["uploads"] or call.params["downloads"])}


def keep_whole(call: Call) -> dict[str, Any]:
    """Of a transfer that was cut off, so its last files may be short or missing."""
    kept = []
    with _receiving(call) as draft:
        for upload in call.params["uploads"]:
            with suppress(SlipwayError, FileNotFoundError):
                _take(upload, draft)
                kept.append(upload["path"])
    return {"changed": bool(kept), "kept": kept}


@contextmanager
def _receiving(call: Call) -> Iterator[str]:
    with host_lock(call.deadline):
        before = staging.waiting()
        try:
            with staging.arriving() as draft:
                yield draft
        except (SlipwayError, OSError):
            # The next run sends all again, and a part must not keep the disk full until then.
            for path in set(staging.waiting()).difference(before):
                staging.discard(path)
            raise


def _take(upload: dict[str, Any], draft: str) -> None:
    (unpack if upload.get("compressed") else shutil.move)(upload["source"], draft)
    _accept(draft, upload["path"], upload["digest"])


def unpack(source: str, draft: str) -> None:
    files.remove(draft)
    # What is damaged comes out short, and fails the check of its digest.
    with gzip.open(source) as packed, open(draft, "wb") as plain, suppress(gzip.BadGzipFile, EOFError, zlib.error):
        shutil.copyfileobj(packed, plain, 1 << 20)
    files.remove(source)


def _accept(draft: str, path: str, digest: str) -> None:
    os.chown(draft, 0, 0)
    if files.file_digest(draft) != digest:
        raise SlipwayError(f"{path} was damaged on its way here. Run again.")
    staging.accept(draft, path, digest)


def _next_digest(path: str) -> str | None:
    """What the path will hold once its component has had its turn."""
    return next((files.file_digest(each) for each in (staging.path_for(path), path) if os.path.isfile(each)), None)
