"""File operations that leave either the old or the new state, whatever the umask."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
from pathlib import Path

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


def write(path: str, content: str, mode: int) -> None:
    draft = _draft_of(path)
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8") as target:
        target.write(content)
    _install(draft, path, mode)


def place(source: str, path: str, mode: int) -> None:
    """Put the content of `source`, which is about to be discarded, at `path`."""
    draft = _draft_of(path)
    # Only a new file gets its folder's SELinux label.
    if os.path.exists("/sys/fs/selinux/enforce") or not _linked(source, draft):
        os.close(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        shutil.copyfile(source, draft)
    _install(draft, path, mode)
    # Renaming a link onto another of the same file leaves both.
    remove(draft)


def _linked(source: str, path: str) -> bool:
    try:
        os.link(source, path)
    except OSError:
        return False
    return True


def point(link: str, target: str) -> None:
    draft = _draft_of(link)
    os.symlink(target, draft)
    os.replace(draft, link)


def preserve(source: str, path: str) -> None:
    """Copy a file or a link with its owner, mode and times."""
    draft = _draft_of(path)
    shutil.copy2(source, draft, follow_symlinks=False)
    status = os.lstat(source)
    os.lchown(draft, status.st_uid, status.st_gid)
    if not os.path.islink(draft):
        _flush(draft)
    os.replace(draft, path)


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)


def _draft_of(path: str) -> str:
    """A fixed name, so that a later attempt clears what a killed one left."""
    directory, name = os.path.split(path)
    make_directory(directory)
    draft = os.path.join(directory, f".{name}.slipway")
    remove(draft)
    return draft


def _install(draft: str, path: str, mode: int) -> None:
    os.chown(draft, os.geteuid(), os.getegid())
    os.chmod(draft, mode)
    _flush(draft)
    os.replace(draft, path)
    _flush(os.path.dirname(path))


def _flush(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
