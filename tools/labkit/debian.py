"""Everything that comes from Debian: the hosts' root, their package repository, and programs for the bundle."""

import re
import shlex
from functools import partial
from pathlib import Path

from labkit import machine
from labkit.cache import cached, sha256
from labkit.shell import LabError, call
from labkit.topology import RELEASES

USER = "lab"
REPOSITORY = "/srv/packages"
BARE_HOST = ("systemd", "systemd-sysv", "dbus", "openssh-server", "python3", "sudo", "iproute2", "procps")
INSTALLABLE = (
    *("haproxy", "keepalived", "iptables", "nftables", "conntrack", "python3-kubernetes", "firewalld"),
    *("ca-certificates", "curl", "ethtool", "ipset", "kmod", "socat", "ufw", "docker-registry", "openssl"),
)
UNPACKED = ("etcd-server", "etcd-client", "containerd", "runc", "containernetworking-plugins", "busybox-static")
# mmdebstrap does not read the machine's apt settings, and a mirror that serves a snapshot needs these.
INHERITED_SETTINGS = ("Acquire::Check-Date", "Acquire::Check-Valid-Until")

# Runs outside the new root, which is "$1", with apt set up to see that root's packages and state.
CUSTOMIZE = f"""
set -e
export APT_CONFIG="$MMDEBSTRAP_APT_CONFIG"
apt-get -o APT::Sandbox::User=root install --yes --download-only {shlex.join(INSTALLABLE)}
mv "$1"/var/cache/apt/archives/*.deb "$1/../repository"
(cd "$1/../debs" && apt-get -o APT::Sandbox::User=root download {shlex.join(UNPACKED)})
chroot "$1" useradd --create-home --shell /bin/bash --groups sudo {USER}
sed -i /pam_loginuid/d "$1/etc/pam.d/sshd"
rm -f "$1"/etc/ssh/ssh_host_* "$1/var/lib/dbus/machine-id"
"""
# From version 258 on, systemd does not boot under cgroup v1. Runs before apt reads its sources.
OLDER_SYSTEMD = f"""
set -e
cd "$1/etc/apt"
awk '{{ $(NF - 1) = "{RELEASES[0]}"; print; exit }}' sources.list > sources.list.d/systemd.list
printf 'Package: src:systemd\\nPin: release n={RELEASES[0]}\\nPin-Priority: 1001\\n' > preferences.d/systemd
"""


def fetch(release: str = RELEASES[0]) -> Path:
    """Return a folder with `root`, `repository`, `debs` and their contents in `unpacked`."""
    setup = (OLDER_SYSTEMD,) if release != RELEASES[0] and not machine.has_cgroup_v2() else ()
    recipe = (release, machine.architecture(), BARE_HOST, CUSTOMIZE, *setup)
    return cached("debian", recipe, partial(_build, release, setup))


def version_of(debian: Path, package: str) -> str:
    (deb,) = (debian / "debs").glob(f"{package}_*.deb")
    return upstream_version(call("dpkg-deb", "--field", deb, "Version"))


def upstream_version(debian_version: str) -> str:
    match = re.match(r"(?:\d+:)?(\d+\.\d+\.\d+)", debian_version)
    if not match:
        raise LabError(f"the package version {debian_version.strip()} does not start with x.y.z")
    return match[1]


def _build(release: str, setup: tuple[str, ...], folder: Path) -> None:
    bootstrap(folder, release, BARE_HOST, CUSTOMIZE, setup=setup)
    # Hosts have only the lab's repository.
    (folder / "root/etc/apt/sources.list.d/systemd.list").unlink(missing_ok=True)
    (folder / "unpacked").mkdir()
    for deb in (folder / "debs").glob("*.deb"):
        call("dpkg-deb", "--extract", deb, folder / "unpacked")


def bootstrap(folder: Path, release: str, packages: tuple[str, ...], *hooks: str, setup: tuple[str, ...] = ()) -> None:
    """Make `root`, and let the hooks fill `repository` and `debs`."""
    for name in ("repository", "debs"):
        (folder / name).mkdir()
    settings = call("apt-config", "dump", "--no-empty", *INHERITED_SETTINGS).splitlines()
    call(
        # Its mounts and processes end with these namespaces, however the build ends.
        *("setpriv", "--pdeathsig=KILL", "unshare", "--mount", "--pid", "--kill-child", "--mount-proc"),
        *("mmdebstrap", "--mode=root", "--variant=minbase", f"--keyring={machine.DEBIAN_KEYRING}"),
        *("--dpkgopt=force-unsafe-io", f"--include={','.join(packages)}"),
        *(f"--aptopt={setting}" for setting in settings),
        *(f"--setup-hook={hook}" for hook in setup),
        *(f"--customize-hook={hook}" for hook in hooks),
        *(release, folder / "root"),
        timeout=2400,
    )
    _index(folder / "repository")


def _index(repository: Path) -> None:
    stanzas = []
    for downloaded in sorted(repository.glob("*.deb")):
        # apt writes an epoch's colon as %3a, which a file: URL would decode again.
        deb = downloaded.rename(downloaded.with_name(downloaded.name.replace("%3a", "_")))
        control = call("dpkg-deb", "--field", deb).rstrip()
        stanzas.append(f"{control}\nFilename: ./{deb.name}\nSize: {deb.stat().st_size}\nSHA256: {sha256(deb)}\n")
    packages = repository / "Packages"
    packages.write_text("\n".join(stanzas))
    (repository / "Release").write_text(
        f"Date: Sat, 01 Jan 2000 00:00:00 UTC\nSHA256:\n {sha256(packages)} {packages.stat().st_size} Packages\n"
    )
