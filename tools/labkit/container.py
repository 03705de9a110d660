"""A host as runc sees it."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

from labkit import debian, disk, network, processes
from labkit.layout import NAMESPACES, Lab
from labkit.shell import attempt
from labkit.topology import Host, Topology

SHUTDOWN_SECONDS = 10
BOOT_SECONDS = 120
SYSTEMD_POWER_OFF = signal.SIGRTMIN + 4
# How the kernel ends a pid namespace's init that asked for a reboot.
REBOOT_STATUS = 128 + signal.SIGHUP
# In the order of their numbers in linux/capability.h.
CAPABILITIES = """
    CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE NET_BIND_SERVICE
    NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT
    SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP
    MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF
"""
# These reach the machine's kernel, hardware, clock and logs. SYS_BOOT does not: it reboots only the pid namespace.
WITHHELD = """
    SYS_MODULE SYS_RAWIO SYS_PACCT SYS_TIME SYS_TTY_CONFIG AUDIT_CONTROL AUDIT_READ MAC_OVERRIDE MAC_ADMIN SYSLOG
    WAKE_ALARM BLOCK_SUSPEND
"""
# Paths are relative to the host's folder, since overlay options cannot hold every path.
# `volatile` and `nobarrier` skip fsync, which only a crash of the whole machine would reveal.
MOUNT_AND_RUN = """
    mount -t overlay -o lowerdir=base,upperdir=upper,workdir=work,volatile overlay root &&
    mount -o loop,discard,nobarrier disk volumes &&
    exec runc --root "$1" run "$2"
"""


def capabilities(process_status: str) -> list[str]:
    """Those of the wanted capabilities that the caller can pass on."""
    bounding_set = int(process_status.partition("CapBnd:")[2].split()[0], 16)
    held = [name for bit, name in enumerate(CAPABILITIES.split()) if bounding_set >> bit & 1]
    return [f"CAP_{name}" for name in held if name not in WITHHELD.split()]


def run(lab: Lab, topology: Topology, host: Host) -> bool:
    """Last as long as the host does. Return whether it asked for a reboot."""
    network.attach(lab, topology, host)
    status = subprocess.call(_prepare_boot(lab, host.name), cwd=lab.folder_of(host.name))
    print(f"{host.name} ended with status {status}", flush=True)
    return status == REBOOT_STATUS


def shut_down(lab: Lab, host: Host) -> None:
    attempt("runc", "--root", lab.runc_state, "kill", lab.name_of(host.name), str(SYSTEMD_POWER_OFF))


def cut_power(lab: Lab, host: Host) -> None:
    processes.kill_cgroups(lab.name_of(host.name))


def _prepare_boot(lab: Lab, host: str) -> list[str]:
    """Return the command that, run in the host's folder, lasts as long as the host does."""
    folder = lab.folder_of(host)
    (folder / "config.json").write_text(json.dumps(_configuration(lab, host), indent=2))
    # A volatile overlay marks its work folder as unfit for a second mount.
    shutil.rmtree(folder / "work", ignore_errors=True)
    (folder / "work").mkdir()
    # In a mount namespace of its own, neither the overlay nor the loop device can be left behind.
    return ["unshare", "--mount", "sh", "-c", MOUNT_AND_RUN, "sh", str(lab.runc_state), lab.name_of(host)]


def _configuration(lab: Lab, host: str) -> dict[str, object]:
    granted = capabilities(Path("/proc/self/status").read_text())
    namespaces = [{"type": kind} for kind in ("pid", "ipc", "uts", "mount", "cgroup")]
    return {
        "ociVersion": "1.0.2",
        "hostname": host,
        "root": {"path": "root"},
        "process": {
            "args": ["/bin/sh", "-c", Path(__file__).with_name("before-init.sh").read_text()],
            "cwd": "/",
            "env": ["PATH=/usr/sbin:/usr/bin", "container=slipway-lab"],
            "user": {"uid": 0, "gid": 0},
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), granted),
        },
        "mounts": _mounts(lab, host),
        "linux": {
            # Relative, so that hosts stay within the caller's limits.
            "cgroupsPath": lab.name_of(host),
            "namespaces": [*namespaces, {"type": "network", "path": str(NAMESPACES / lab.name_of(host))}],
            "resources": {"devices": [{"allow": True, "access": "rwm"}]},
            "readonlyPaths": ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sysrq-trigger"],
            "maskedPaths": ["/proc/kcore", "/sys/firmware"],
        },
    }


def _mounts(lab: Lab, host: str) -> list[dict[str, object]]:
    mounts = [
        ("/proc", "proc", "proc", "nosuid,nodev,noexec"),
        ("/dev", "tmpfs", "tmpfs", "nosuid,mode=755"),
        ("/dev/pts", "devpts", "devpts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620,gid=5"),
        ("/dev/shm", "tmpfs", "tmpfs", "nosuid,nodev,mode=1777"),
        ("/dev/mqueue", "mqueue", "mqueue", "nosuid,nodev,noexec"),
        ("/sys", "sysfs", "sysfs", "nosuid,nodev,noexec,ro"),
        ("/sys/fs/cgroup", "cgroup", "cgroup", "nosuid,nodev,noexec,rw"),
        ("/run", "tmpfs", "tmpfs", "nosuid,nodev,mode=755"),
        (debian.REPOSITORY, "bind", str(lab.debian / "repository"), "bind,ro"),
        *((f"/var/lib/{name}", "bind", str(lab.folder_of(host) / "volumes" / name), "bind") for name in disk.VOLUMES),
    ]
    return [
        {"destination": destination, "type": kind, "source": source, "options": options.split(",")}
        for destination, kind, source, options in mounts
    ]
