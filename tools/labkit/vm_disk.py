"""A virtual machine's disks: Debian with a kernel, and with what a real server has and a container cannot."""

import shlex
from functools import partial
from pathlib import Path

from labkit import debian, machine
from labkit.cache import cached, remove_tree
from labkit.shell import call
from labkit.topology import GATEWAY, PREFIX_LENGTH, Host, Topology, address

PACKAGES = ("udev", "kmod", "tiny-initramfs", "linux-image-cloud-amd64", "systemd-resolved", "iptables", "nftables")
APPARMOR = ("apparmor",)
SELINUX = ("selinux-policy-default",)
SIZES = {"disk": 16 << 30, "swap": 256 << 20}
LABEL = ("setfiles", "-F", "-m", "/etc/selinux/default/contexts/files/file_contexts")

# Runs outside the new root, which is "$1".
CUSTOMIZE = f"""
set -e
release=$(ls "$1/usr/lib/modules")
chroot "$1" mktirfs -m no -M no --include-modules=virtio_blk -o /boot/initrd "$release"
mv "$1/boot/initrd" "$1/.."
cp "$1/boot/vmlinuz-$release" "$1/../kernel"
chroot "$1" systemctl enable systemd-networkd
chroot "$1" systemctl mask getty.target apt-daily.timer apt-daily-upgrade.timer
mkdir "$1{debian.REPOSITORY}"
"""
# In the host's folder. The host's own files lie over the cached root.
ASSEMBLE = f"""
set -e
mkdir work
mount -t overlay -o lowerdir=base/root,upperdir=upper,workdir=work overlay root
cp base/repository/* root{debian.REPOSITORY}
ln -sf ../run/systemd/resolve/stub-resolv.conf root/etc/resolv.conf
[ ! -d root/etc/selinux/default ] || chroot root {shlex.join(LABEL)} -e /usr -e /var /
mke2fs -q -t ext4 -E lazy_itable_init=0 -d root disk
mkswap -q swap
"""


def fetch(topology: Topology) -> Path:
    """Return a folder with `root`, `repository`, `kernel` and `initrd`."""
    packages = (*debian.BARE_HOST, *PACKAGES, *(SELINUX if topology.selinux else APPARMOR))
    recipe = (topology.release, machine.architecture(), packages, debian.CUSTOMIZE, CUSTOMIZE)
    return cached("vm-selinux" if topology.selinux else "vm", recipe, partial(_build, topology, packages))


def _build(topology: Topology, packages: tuple[str, ...], folder: Path) -> None:
    debian.bootstrap(folder, topology.release, packages, debian.CUSTOMIZE, CUSTOMIZE)
    if topology.selinux:
        # Under emulation, a first boot would take many minutes over this.
        call("chroot", folder / "root", *LABEL, "/", timeout=1200)


def files(topology: Topology, host: Host) -> dict[str, str]:
    network = "".join(
        f"Address={address(host.number, version)}/{PREFIX_LENGTH[version]}\nGateway={address(GATEWAY, version)}\n"
        for version in topology.ip_versions
    )
    return {
        "etc/fstab": "/dev/vda / ext4 defaults 0 0\n/dev/vdb none swap sw 0 0\n",
        # Pods that ignore SIGTERM would hold up each shutdown for 90 seconds.
        "etc/systemd/system/cri-containerd-.scope.d/lab.conf": "[Scope]\nTimeoutStopSec=5\n",
        "etc/systemd/network/lab.network": (
            f"[Match]\nName=eth0\n\n[Network]\nIPv6AcceptRA=no\nDNS={topology.addresses(GATEWAY)[0]}\n{network}"
        ),
    }


def assemble(folder: Path, topology: Topology) -> None:
    """Turn the host's own files, in `upper`, into its disks."""
    (folder / "base").symlink_to(fetch(topology))
    for name, size in SIZES.items():
        with (folder / name).open("wb") as file:
            file.truncate(size)
    call("env", f"--chdir={folder}", "unshare", "--mount", "sh", "-c", ASSEMBLE, timeout=900)
    for name in ("upper", "work", "root"):
        remove_tree(folder / name)
