"""What the lab needs from the machine that it runs on."""

import os
import platform
import shutil
from pathlib import Path

from labkit.shell import LabError, attempt, call, say

DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
# An estimate for systemd, the Kubernetes components and a few pods.
INOTIFY_INSTANCES_PER_HOST = 40
PACKAGE_OF_PROGRAM = {
    "gpg": "gpg",
    "ip": "iproute2",
    "mke2fs": "e2fsprogs",
    "mmdebstrap": "mmdebstrap",
    "mount": "mount",
    "nft": "nftables",
    "nsenter": "util-linux",
    "runc": "runc",
    "ssh": "openssh-client",
    "sysctl": "procps",
}
FOR_VMS = {"qemu-system-x86_64": "qemu-system-x86"}


def architecture() -> str:
    known = {"x86_64": "amd64", "aarch64": "arm64"}
    if platform.machine() not in known:
        raise LabError(f"the lab runs on x86-64 and 64-bit Arm, not on {platform.machine()}")
    return known[platform.machine()]


def has_cgroup_v2() -> bool:
    return Path("/sys/fs/cgroup/cgroup.controllers").exists()


def prepare(host_count: int, with_vms: bool) -> None:
    if with_vms and architecture() != "amd64":
        raise LabError("virtual machines need an x86-64 machine; leave out --vms")
    needed = {**PACKAGE_OF_PROGRAM, **(FOR_VMS if with_vms else {})}
    missing = _missing(needed)
    if not DEBIAN_KEYRING.exists():
        missing.append("debian-archive-keyring")
    if missing:
        _install(missing)
    _load_bridge_netfilter()
    _warn_of_inotify_limit(host_count)


def provide(package_of_program: dict[str, str]) -> None:
    if missing := _missing(package_of_program):
        _install(missing)


def _missing(package_of_program: dict[str, str]) -> list[str]:
    return [package for program, package in package_of_program.items() if not shutil.which(program)]


def _install(packages: list[str]) -> None:
    if not shutil.which("apt-get"):
        raise LabError(f"the lab needs Debian or Ubuntu, or the equivalents of: {' '.join(packages)}")
    say(f"installing {' '.join(packages)}")
    os.environ["DEBIAN_FRONTEND"] = "noninteractive"
    # One broken third-party source fails the update, though the packages may well be there.
    attempt("apt-get", "update", timeout=600)
    call("apt-get", "-o", "DPkg::Lock::Timeout=300", "install", "-y", "--no-install-recommends", *packages, timeout=900)


def _load_bridge_netfilter() -> None:
    """Hosts may not load modules, and this is the one that the kernel does not load on demand."""
    if not Path("/proc/sys/net/bridge").exists():
        say("loading the kernel module br_netfilter")
        call("modprobe", "br_netfilter")


def _warn_of_inotify_limit(host_count: int) -> None:
    """All hosts count against the machine's limit for root, which is not the lab's to change."""
    limit = int(Path("/proc/sys/fs/inotify/max_user_instances").read_text())
    wanted = host_count * INOTIFY_INSTANCES_PER_HOST
    if limit < wanted:
        say(
            f"this machine allows {limit} inotify instances; if services fail with 'too many open files', "
            f"run `sudo sysctl fs.inotify.max_user_instances={wanted}`"
        )
