"""Unpacking an archive that someone else made."""

from __future__ import annotations

import gzip
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath

from ...module_utils.errors import SlipwayError


def unpack(archive: Path, folder: Path) -> None:
    """Only folders and plain files are made. A link to another member becomes a copy, so none can lead outside."""
    folder.mkdir()
    try:
        with tarfile.open(archive) as members:
            for member in members:
                name = PurePosixPath(member.name)
                if name.is_absolute() or ".." in name.parts:
                    raise SlipwayError(f"{archive} has the member {member.name}, which is outside its folder.")
                (folder / name if member.isdir() else folder / name.parent).mkdir(parents=True, exist_ok=True)
                if not member.isdir():
                    _copy(members, member, folder / name)
            # gzip's own checksum comes last.
            while members.fileobj and members.fileobj.read(1 << 20):
                pass
    except (tarfile.TarError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise SlipwayError(f"{archive} is truncated or damaged, or is no tar archive: {error}.") from None


def _copy(members: tarfile.TarFile, member: tarfile.TarInfo, target: Path) -> None:
    try:
        content = members.extractfile(member)
    except (KeyError, RecursionError):
        content = None
    if content is None:
        raise SlipwayError(f"{members.name!s} has the member {member.name}, which is no file of the archive's own.")
    with target.open("wb") as copy:
        shutil.copyfileobj(content, copy, 1 << 20)
    target.chmod(0o755 if member.mode & 0o100 else 0o644)
