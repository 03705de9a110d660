"""Asking SELinux about its policy, and giving files the labels that the policy wants. Its mode is never changed."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable
from pathlib import Path

FOLDER = "/sys/fs/selinux"
ATTRIBUTE = "security.selinux"


def mode() -> str:
    """`enforcing`, `permissive`, or nothing."""
    try:
        return "enforcing" if Path(FOLDER, "enforce").read_text().strip() == "1" else "permissive"
    except OSError:
        return ""


def has_type(name: str) -> bool:
    """The kernel rejects a context that its policy does not know."""
    try:
        with open(f"{FOLDER}/context", "r+b", buffering=0) as judge:
            judge.write(f"system_u:object_r:{name}:s0".encode())
    except OSError:
        return False
    return True


def is_mislabelled(path: str) -> bool:
    return bool(_correction(path, path))


def label(path: str, destination: str = "") -> None:
    """As `restorecon` would, once the file is at `destination`. By itself, a file gets only its folder's label."""
    if wanted := _correction(path, destination or path):
        os.setxattr(path, ATTRIBUTE, wanted, follow_symlinks=False)


def _correction(path: str, destination: str) -> bytes:
    """Nothing if the type is right, if the policy has no wish, or if the file system holds no labels."""
    with contextlib.suppress(OSError):
        # This changes with each load of a policy, as when a package brings a module.
        look_up = _database(Path(FOLDER, "status").read_bytes())
        folder, name = os.path.split(destination)
        wanted = look_up(os.path.join(os.path.realpath(folder), name), os.lstat(path).st_mode)
        present = os.getxattr(path, ATTRIBUTE, follow_symlinks=False)
        if wanted and wanted.split(b":")[2] != present.split(b":")[2] and _holds_labels(path):
            return wanted + b"\0"
    return b""


def _holds_labels(path: str) -> bool:
    """Not NFS or vfat, nor what is mounted with one label for all of its files."""
    folder = os.path.realpath(os.path.dirname(path)) + "/"
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text(errors="replace").splitlines()]
    above = [each for each in mounts if folder.startswith(each[1].rstrip("/") + "/")]
    return "seclabel" in max(reversed(above), key=lambda each: len(each[1]))[3].split(",")


@functools.lru_cache(maxsize=1)
def _database(_status: bytes) -> Callable[[str, int], bytes]:
    # Imported late, since most hosts never need it.
    import ctypes

    library = ctypes.CDLL("libselinux.so.1")
    library.selabel_open.restype = ctypes.c_void_p
    if not (handle := library.selabel_open(0, None, 0)):
        raise OSError("SELinux's file contexts cannot be read")

    def look_up(path: str, file_mode: int) -> bytes:
        found = ctypes.c_char_p()
        if library.selabel_lookup_raw(ctypes.c_void_p(handle), ctypes.byref(found), os.fsencode(path), file_mode):
            return b""
        context = found.value or b""
        library.freecon(found)
        return context

    return look_up
