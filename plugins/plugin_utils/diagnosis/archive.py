"""The archive's file, which appears whole or not at all."""

from __future__ import annotations

import contextlib
import fcntl
import io
import itertools
import os
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import IO
from urllib.parse import quote

from ...module_utils.host.reconcile.resources import digest_of

DRAFT = ".diagnose-draft-"
LONGEST_NAME = 200

# The names of its folders and its own, and its text.
Member = tuple[tuple[str, ...], str]


def name_at(now: datetime) -> str:
    return f"diagnose-{now:%Y%m%dT%H%M%SZ}"


def write(folder: Path, now: datetime, members: Iterable[Member]) -> Path:
    """It holds one member in memory at a time, and never replaces another archive."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    _remove_dead_drafts(folder)
    names = (name_at(now) + (f"-{number}" if number > 1 else "") for number in itertools.count(1))
    name = next(each for each in names if not os.path.lexists(folder / f"{each}.tar.gz"))
    target = folder / f"{name}.tar.gz"
    with _arriving(target) as file, tarfile.open(target.name, "w:gz", file, compresslevel=6) as archive:
        for parts, text in members:
            content = text.encode(errors="replace")
            member = tarfile.TarInfo("/".join([name, *map(_plain, parts)]))
            member.size, member.mode, member.mtime = len(content), 0o600, int(now.timestamp())
            archive.addfile(member, io.BytesIO(content))
    return target


def _plain(name: str) -> str:
    """One part of a path, whatever the name holds."""
    plain = quote(name, safe="", errors="replace") or "%"
    plain = f"%{ord(plain[0]):02X}{plain[1:]}" if plain[0] in ".-" else plain
    return plain if len(plain) <= LONGEST_NAME else f"{plain[:LONGEST_NAME]}-{digest_of(name)[:8]}"


@contextlib.contextmanager
def _arriving(target: Path) -> Iterator[IO[bytes]]:
    """Where the file system can, the file has no name until it is whole, and so goes with a run that is killed."""
    try:
        descriptor, draft = os.open(target.parent, os.O_TMPFILE | os.O_WRONLY, 0o600), ""
    except (AttributeError, OSError):
        descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=DRAFT)
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(os.fdopen(descriptor, "wb"))
        if draft:
            stack.callback(Path(draft).unlink, missing_ok=True)
            with contextlib.suppress(OSError):  # a file system without locks
                fcntl.flock(file, fcntl.LOCK_EX)
        yield file
        file.flush()
        os.fsync(descriptor)
        if draft:
            os.rename(draft, target)
        else:
            # Python follows the link only if it is given a folder's descriptor.
            stack.callback(os.close, own := os.open("/proc/self/fd", os.O_RDONLY))
            os.link(str(descriptor), target, src_dir_fd=own)


def _remove_dead_drafts(folder: Path) -> None:
    for draft in folder.glob(f"{DRAFT}*"):
        with contextlib.suppress(OSError), draft.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            draft.unlink()
