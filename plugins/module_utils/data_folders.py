"""The folders in which etcd and containerd keep their data, and which paths can be such a folder."""

from __future__ import annotations

import re
from dataclasses import dataclass

from . import layout


@dataclass(frozen=True)
class Kind:
    default: str
    # The flag that names the folder.
    flag: str
    mode: int
    # The names that the program and Slipway make in it. Nothing else is moved.
    own: str
    # Whom the program runs as, if not as root.
    user: str = ""
    # Its loss costs only downloads.
    expendable: bool = False
    # A pattern of the files without which the rest is of no use.
    vital: str = ""


KINDS = {
    "etcd": Kind(layout.ETCD_DATA_DIR, "data-dir", 0o700, r"member(\..+)?|restored", "etcd", vital="member/wal/*.wal"),
    "containerd": Kind(layout.CONTAINERD_DATA_DIR, "root", 0o711, r"io\.containerd\..+|tmpmounts", expendable=True),
}
# Others keep their folders in these.
SHARED = (
    *("/", "/home", "/media", "/mnt", "/opt", "/srv", "/var"),
    *(f"/var/{name}" for name in ("backups", "cache", "lib", "local", "log", "mail", "opt", "spool")),
)
# These are the system's, do not outlast a boot, or are emptied by others.
BARRED = (
    *("/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/proc", "/root", "/run", "/sbin", "/sys", "/tmp", "/usr"),
    *("/var/lock", "/var/run", "/var/tmp", "/var/lib/slipway", "/var/lib/cni", "/var/lib/calico", "/var/lib/docker"),
    *("/opt/cni", "/opt/containerd", layout.KUBELET_DIR, layout.HUB_DIR),
)


def overlap(one: str, other: str) -> bool:
    return f"{one}/".startswith(f"{other}/") or f"{other}/".startswith(f"{one}/")


def unmet(name: str, path: str) -> str:
    """What the program's folder must be and this path is not, if anything."""
    if path not in SHARED and not re.fullmatch(r"(/(?!\.\.?(/|$))[\w.+@-]{1,100}){1,12}", path, re.ASCII):
        return f"an absolute path of letters, digits and . _ + @ -, such as /data/{name}"
    return taken(name, path)


def taken(name: str, path: str) -> str:
    if path in SHARED:
        return f"a folder for {name} alone, such as {'/data' if path in ('/', '/home') else path}/{name}"
    others = [kind.default for other, kind in KINDS.items() if other != name]
    # etcd's unit hides the home folders.
    for folder in (*BARRED, *others, *["/home"] * (name == "etcd")):
        if f"{path}/".startswith(f"{folder}/"):
            return f"a folder outside {folder}, such as /data/{name}"
    return ""
