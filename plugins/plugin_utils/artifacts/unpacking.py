"""Unpacking an archive that someone else made."""

from __future__ import annotations

import gzip
import posixpath
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath

from ...module_utils.errors import SlipwayError


def unpack(archive: Path, folder: Path) -> None:
    """Only folders and plain files are made. A link to another member becomes a copy, so none can lead outside."""
    folder.mkdir()
    folder_modes = {}
    try:
        with tarfile.open(archive) as members:
            for member in members:
                name = PurePosixPath(member.name)
                if name.is_absolute() or ".." in name.parts:
                    raise SlipwayError(f"{archive} has the member {member.name}, which is outside its folder.")
                (folder / name if member.isdir() else folder / name.parent).mkdir(parents=True, exist_ok=True)
                if member.isdir():
                    folder_modes[folder / name] = member.mode
                else:
                    _copy(members, member, folder / name)
            # gzip's own checksum comes last.
            while members.fileobj and members.fileobj.read(1 << 20):
                pass
    except (tarfile.TarError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise SlipwayError(f"{archive} is truncated or damaged, or is no tar archive: {error}.") from None
    for each in (path for path in folder.rglob("*") if path.is_dir()):
        mode = folder_modes.get(each, 0o755)
        each.chmod(_plain(mode | mode << 2, runs=True))


def _copy(members: tarfile.TarFile, member: tarfile.TarInfo, target: Path) -> None:
    try:
        content = members.extractfile(member)
    except (KeyError, RecursionError):
        content = None
    if content is None:
        raise SlipwayError(f"{members.name!s} has the member {member.name}, which is no file of the archive's own.")
    with target.open("wb") as copy:
        shutil.copyfileobj(content, copy, 1 << 20)
    mode = _mode_behind(members, member)
    target.chmod(_plain(mode, runs=bool(mode & 0o100)))


def _mode_behind(members: tarfile.TarFile, member: tarfile.TarInfo) -> int:
    """A symbolic link's own mode is open to all, and says nothing of its content."""
    for _link in range(40):
        if not member.issym():
            return member.mode
        name = posixpath.normpath(posixpath.join(posixpath.dirname(member.name), member.linkname))
        member = next(each for each in reversed(members.getmembers()) if posixpath.normpath(each.name) == name)
    return 0o600


def _plain(mode: int, runs: bool) -> int:
    """Only the owner writes, and nobody reads who could not before."""
    readable = 0o400 | mode & 0o044
    return 0o200 | readable | (readable >> 2 if runs else 0)
