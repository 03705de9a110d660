"""A host's disk: the cached root, and over it what makes it this host."""

import uuid
from pathlib import Path

from labkit import debian, ssh, vm_disk
from labkit.cache import remove_tree
from labkit.layout import Lab
from labkit.shell import call
from labkit.topology import GATEWAY, Host, Topology

# On a file system of the host's own: containerd cannot put an overlay on an overlay,
# and a kubelet that saw the machine's disk would evict every pod once that is 85% full.
VOLUMES = ("containerd", "kubelet")
VOLUMES_SIZE = "16G"
# These would act on the machine's kernel and hardware, or on packages at random times.
MASKED_UNITS = (
    *("systemd-binfmt.service", "proc-sys-fs-binfmt_misc.automount", "proc-sys-fs-binfmt_misc.mount"),
    *("systemd-modules-load.service", "systemd-udevd.service", "systemd-pstore.service"),
    *("sys-kernel-config.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount"),
    *("sys-fs-fuse-connections.mount", "dev-hugepages.mount"),
    *("getty.target", "console-getty.service", "fstrim.timer", "apt-daily.timer", "apt-daily-upgrade.timer"),
)
SSHD_SETTINGS = """\
HostKey /etc/ssh/ssh_host_ed25519_key
AuthorizedKeysFile .ssh/authorized_keys /etc/ssh/authorized_keys
MaxSessions 100
MaxStartups 100
PerSourcePenalties no
"""


def create(lab: Lab, topology: Topology, host: Host) -> None:
    folder = lab.folder_of(host.name)
    remove_tree(folder)
    # Only root may reach a host's files, setuid programs among them.
    folder.mkdir(mode=0o700, parents=True)
    (folder / "root").mkdir()
    upper = folder / "upper"
    for path, content in _files(lab, topology, host).items():
        (upper / path).parent.mkdir(parents=True, exist_ok=True)
        (upper / path).write_text(content)
    (upper / "etc/sudoers.d/lab").chmod(0o440)
    ssh.trust(lab, host.name, ssh.generate_key(upper / "etc/ssh/ssh_host_ed25519_key"))
    if host.virtual:
        vm_disk.assemble(folder, topology)
    else:
        _fit_for_container(lab, folder)


def _fit_for_container(lab: Lab, folder: Path) -> None:
    (folder / "base").symlink_to(lab.debian / "root")
    for name in VOLUMES:
        (folder / "volumes" / name).mkdir(parents=True)
    call("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", folder / "volumes", folder / "disk", VOLUMES_SIZE)
    units = folder / "upper/etc/systemd/system"
    units.mkdir(parents=True)
    for unit in MASKED_UNITS:
        (units / unit).symlink_to("/dev/null")


def _files(lab: Lab, topology: Topology, host: Host) -> dict[str, str]:
    return {
        "etc/hostname": f"{host.name}\n",
        "etc/hosts": f"127.0.0.1 localhost\n127.0.1.1 {host.name}\n::1 localhost ip6-localhost ip6-loopback\n",
        "etc/locale.conf": "LANG=C.UTF-8\n",
        "etc/machine-id": f"{uuid.uuid4().hex}\n",
        "etc/resolv.conf": f"nameserver {topology.addresses(GATEWAY)[0]}\n",
        "etc/apt/sources.list": f"deb [trusted=yes] file:{debian.REPOSITORY} ./\n",
        "etc/ssh/authorized_keys": ssh.private_key(lab).with_suffix(".pub").read_text(),
        "etc/ssh/sshd_config.d/lab.conf": SSHD_SETTINGS,
        "etc/sudoers.d/lab": f"{debian.USER} ALL=(ALL:ALL) NOPASSWD: ALL\n",
        **(vm_disk.files(topology, host) if host.virtual else {}),
    }
