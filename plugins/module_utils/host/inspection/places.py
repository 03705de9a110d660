"""The file systems under the folders that Slipway writes to. Read-only."""

from __future__ import annotations

import contextlib
import functools
import os
import pwd
from typing import Any

from ... import layout
from ..reconcile.resources import UNIT_DIR
from ..system import files, mounts

TARGETS = (
    *("/", layout.BIN_DIR, "/usr/local/lib/slipway", "/usr/sbin", layout.CNI_BIN_DIR, layout.CNI_CONFIG_DIR),
    *(layout.CONFIG_DIR, layout.PKI_DIR, UNIT_DIR, "/etc/containerd", "/etc/sysctl.d", "/etc/slipway", "/etc/etcd"),
    *(files.STATE_DIR, layout.ETCD_DATA_DIR, layout.KUBELET_DIR, layout.CONTAINERD_DATA_DIR, "/var/log", "/var/cache"),
)
# What is mounted in these grows with the pods, or is the kernel's.
CROWDED = ("/proc/", "/sys/", "/dev/", "/run/", "/snap/", "/var/lib/docker/", "/var/lib/containers/")
POD_FOLDERS = ("/pods/", "/plugins/", "/io.containerd.")
# Asking a file system on the network may hang, so the operator's other mounts count only if they are of these types.
LOCAL_TYPES = ("btrfs", "erofs", "ext2", "ext3", "ext4", "f2fs", "squashfs", "tmpfs", "vfat", "xfs", "zfs")
MOST_MOUNTS = 40
HOME = "~"


def survey() -> dict[str, dict[str, Any]]:
    """Folder -> what `describe` says of it. A folder that is not listed is like the nearest one above it."""
    table = mounts.types()
    local = [
        point
        for point, kind in table.items()
        if kind in LOCAL_TYPES and not point.startswith(CROWDED) and not any(each in point for each in POD_FOLDERS)
    ]
    remote = [point for point, kind in table.items() if kind not in LOCAL_TYPES and point != "/"]
    leads_to = {**links_in("/"), **{point: point for point in sorted(local, key=len)[:MOST_MOUNTS]}}
    further = [
        path
        for path, target in leads_to.items()
        if not any(mounts.within(target, point) for point in remote) and os.path.isdir(path)
    ]
    found: dict[str, dict[str, Any]] = {}
    for folder in sorted({*TARGETS, *further}):
        with contextlib.suppress(OSError):
            place, above = describe(folder, table), nearest(found, folder)
            if above is None or (place["mount"], place["obstacle"]) != (above["mount"], above["obstacle"]):
                found[folder] = place
    with contextlib.suppress(OSError, KeyError):
        found[HOME] = _home(table)
    return found


def links_in(folder: str) -> dict[str, str]:
    """Link -> its target. From the listing alone, since even a look at the mount point of a dead server hangs."""
    with os.scandir(folder) as entries:
        links = [entry.path for entry in entries if entry.is_symlink()]
    return {link: os.path.normpath(os.path.join(folder, os.readlink(link))) for link in links}


def nearest(places: dict[str, dict[str, Any]], path: str) -> dict[str, Any] | None:
    return next((places[folder] for folder in _upwards(path) if folder in places), None)


# A plan asks about the same folders on every host.
@functools.lru_cache(maxsize=256)
def _upwards(path: str) -> tuple[str, ...]:
    parent = os.path.dirname(path)
    return (path,) if parent == path else (path, *_upwards(parent))


def describe(folder: str, table: dict[str, str]) -> dict[str, Any]:
    """Its `mount` and `device`, the bytes `free`, whether it is `noexec`, and any `obstacle` to writing there."""
    while not os.path.lexists(folder):
        folder = os.path.dirname(folder)
    real = os.path.realpath(folder if os.path.isdir(folder) else os.path.dirname(folder))
    mount = max((point for point in table if mounts.within(real, point)), key=len, default="/")
    system = os.statvfs(real)
    obstacle = ""
    if not os.path.isdir(folder):
        obstacle = f"{folder} is not a folder. Move it away"
    elif system.f_flag & os.ST_RDONLY:
        obstacle = f"{mount} is mounted read-only. Mount it writable"
    elif not os.access(real, os.W_OK):
        obstacle = f"not even root may change {real}. If it is immutable, run `chattr -i {real}`"
    elif system.f_blocks and not system.f_bfree:
        obstacle = f"{mount} is full. Make room there"
    elif system.f_files and not system.f_ffree:
        obstacle = f"{mount} has no free inodes. Delete files there"
    return {
        "mount": mount,
        "device": os.stat(real).st_dev,
        # A file system without a size has no limit that could be known.
        "free": system.f_bavail * system.f_frsize if system.f_blocks else None,
        "noexec": bool(system.f_flag & os.ST_NOEXEC),
        "obstacle": obstacle,
    }


def _home(table: dict[str, str]) -> dict[str, Any]:
    """Of the login user, who uploads programs."""
    user = pwd.getpwnam(os.environ.get("SUDO_USER") or "root")
    place = describe(user.pw_dir, table)
    if user.pw_uid and not os.path.isdir(user.pw_dir):
        return {**place, "obstacle": f"the home of {user.pw_name}, {user.pw_dir}, does not exist. Create it"}
    return place
