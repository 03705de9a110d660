"""File operations that leave either the old or the new state, whatever the umask."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from . import selinux

STATE_DIR = "/var/lib/slipway"


def file_digest(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as source:
        while block := source.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def stamp(path: str) -> list[int]:
    """Changes whenever the content may have, so that an equal stamp spares hashing."""
    status = os.stat(path)
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def read_text(path: str) -> str:
    """The file's text, or nothing if it is missing."""
    try:
        return Path(path).read_text(encoding="utf-8", errors="replace")
    except (FileNotFoundError, NotADirectoryError):
        return ""


def missing_directories(directory: str) -> list[str]:
    """What `make_directory` would create, outermost first."""
    chain = [*reversed(Path(directory).parents), Path(directory)]
    return [str(path) for path in chain if not path.is_dir()]


def make_directory(directory: str, mode: int = 0o755) -> None:
    for path in missing_directories(directory):
        own_mode = 0o700 if path == STATE_DIR else mode if path == directory else 0o755
        os.mkdir(path, own_mode)
        os.chmod(path, own_mode)
        selinux.label(path)


def write(path: str, content: str, mode: int) -> None:
    with drafting(path) as draft:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as target:
            target.write(content.encode(errors="surrogateescape"))
        _install(draft, path, mode)


def place(source: str, path: str, mode: int, owner: tuple[int, int] | None = None) -> None:
    """Put the content of `source`, which is about to be discarded, at `path`."""
    with drafting(path) as draft:
        if not _linked(source, draft):
            os.close(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
            shutil.copyfile(source, draft)
        _install(draft, path, mode, owner)


def _linked(source: str, path: str) -> bool:
    try:
        os.link(source, path)
    except OSError:
        return False
    return True


def point(link: str, target: str) -> None:
    with drafting(link) as draft:
        os.symlink(target, draft)
        selinux.label(draft, link)
        os.replace(draft, link)


def preserve(source: str, path: str) -> None:
    """Copy a file or a link with its owner, mode, times and SELinux label."""
    with drafting(path) as draft:
        shutil.copy2(source, draft, follow_symlinks=False)
        status = os.lstat(source)
        os.lchown(draft, status.st_uid, status.st_gid)
        if not os.path.islink(draft):
            _flush(draft)
        os.replace(draft, path)


def remove(path: str) -> None:
    """With the draft that a killed run may have left."""
    _discard(_draft_of(path))
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)


@contextlib.contextmanager
def drafting(path: str) -> Iterator[str]:
    """A free name beside `path`. Whatever happens, nothing is left under it."""
    make_directory(os.path.dirname(path))
    draft = _draft_of(path)
    _discard(draft)
    try:
        yield draft
    except OSError as error:
        if error.filename is None and error.errno:  # as when the disk is full
            error.filename = path
        raise
    finally:
        _discard(draft)


def _draft_of(path: str) -> str:
    """A fixed name, so that a later attempt clears what a killed one left."""
    directory, name = os.path.split(path)
    return os.path.join(directory, f".{name}.slipway")


def _discard(draft: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(draft)


def _install(draft: str, path: str, mode: int, owner: tuple[int, int] | None = None) -> None:
    os.chown(draft, *(owner or (os.geteuid(), os.getegid())))
    os.chmod(draft, mode)
    selinux.label(draft, path)
    _flush(draft)
    os.replace(draft, path)
    _flush(os.path.dirname(path))


def _flush(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def merged_folders(folders: Iterable[str], suffix: str) -> list[str]:
    """As systemd reads its .d folders: in the order of their names, and of equal names only the first folder's."""
    found: dict[str, str] = {}
    for folder in folders:
        with contextlib.suppress(OSError):
            for name in os.listdir(folder):
                if name.endswith(suffix) and not name.startswith("."):
                    found.setdefault(name, f"{folder}/{name}")
    return [found[name] for name in sorted(found) if os.path.isfile(found[name])]
