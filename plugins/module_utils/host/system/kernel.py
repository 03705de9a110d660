"""Kernel settings."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping

from ...agents import tuning
from . import files

# Named to be read last: a distribution's and a baseline's files go up to 99-sysctl.conf.
SYSCTL_FILE = "/etc/sysctl.d/zz-slipway.conf"
ROOTS = ("/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib")
# Module -> what shows that it is loaded or built in.
MODULES = {"overlay": "/sys/module/overlay", "br_netfilter": "/proc/sys/net/bridge"}


def read_all(names: Iterable[str]) -> dict[str, str]:
    """Those that this kernel has."""
    return {name: value for name in names if (value := files.read_text(_path(name)).strip())}


def restore(values: Mapping[str, str]) -> None:
    for name, current in read_all(values).items():
        if current != values[name]:
            with open(_path(name), "w") as setting:
                setting.write(values[name] + "\n")


def ignoring_routers(interfaces: Iterable[str]) -> list[str]:
    """NetworkManager and systemd-networkd read advertisements themselves, and keep the kernel from doing so."""
    names = sorted(set(interfaces))
    return [name for name in names if files.read_text(f"/proc/sys/net/ipv6/conf/{name}/accept_ra").strip() == "0"]


def later_settings(ufw_enabled: bool, root: str = "", names: Collection[str] = ()) -> dict[str, list[str]]:
    """Setting -> the file and the value that have the last word after Slipway's. Without `names`, of forwarding."""
    merged = files.merged_folders([f"{root}{each}/sysctl.d" for each in ROOTS], ".conf")
    later = [path for path in merged if os.path.basename(path) > os.path.basename(SYSCTL_FILE)]
    # `sysctl --system` reads this one last, whatever the names of the others. ufw applies its own as it starts.
    later += [f"{root}/etc/sysctl.conf", *([f"{root}/etc/ufw/sysctl.conf"] if ufw_enabled else [])]
    found = {}
    for path in later:
        for spelled, value in re.findall(r"(?m)^[ \t]*-?/?(\w+[./]\S+?)[ \t]*=[ \t]*(\S.*)", files.read_text(path)):
            name = _swapped(spelled) if re.match(r"\w+/", spelled) else spelled
            if name in names:
                found[name] = [path, value.strip()]
            elif not names and re.match(r"net\..*(forward|bridge-nf-call)", name):
                found[name] = [path, value.split()[0]]
    return found


def barred_modules(root: str = "") -> dict[str, str]:
    """Module that a node needs and that is not built in -> the file that keeps modprobe from loading it."""
    lacking = [name for name, sign in MODULES.items() if not os.path.exists(root + sign)]
    if "overlay" in lacking and "overlay" in files.read_text(f"{root}/proc/filesystems").split():
        lacking.remove("overlay")
    # Only a module that was loaded has this file, and the next boot must load it again.
    lacking += [name for name in MODULES if os.path.exists(f"{root}/sys/module/{name}/initstate")]
    return bars_on(lacking, root)


def bars_on(modules: Collection[str], root: str = "") -> dict[str, str]:
    stub = r"(?m)^[ \t]*install\s+(\S+)[ \t]+\S*\b(?:true|false)[ \t]*$"
    return {
        name: path
        for path in (files.merged_folders([f"{root}{each}/modprobe.d" for each in ROOTS], ".conf") if modules else [])
        for name in (each.replace("-", "_") for each in re.findall(stub, files.read_text(path)))
        if name in modules
    }


def _swapped(name: str) -> str:
    return name.translate(str.maketrans("./", "/."))


def _path(name: str) -> str:
    return str(tuning.path_of(name))


def boot_id() -> str:
    return files.read_text("/proc/sys/kernel/random/boot_id").strip()
