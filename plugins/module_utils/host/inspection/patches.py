"""What an upgrade of packages has left on a running host."""

from __future__ import annotations

import contextlib
import glob
import os
import time

from ...deadline import Deadline
from ..system import dnf, files, process

# Debian's packages make it. On any distribution, the operator's tasks may too.
REQUEST = "/run/reboot-required"
# Without unattended-upgrades, a new kernel of Debian's makes no request.
KERNELS = "/boot/vmlinuz-*"
# As for `dnf needs-restarting --reboothint`, whose plugin a host may lack.
RPMS_OF_THE_BOOT = (
    *("kernel", "kernel-core", "kernel-rt", "linux-firmware", "microcode_ctl"),
    *("glibc", "systemd", "dbus", "dbus-broker", "dbus-daemon"),
)


def reasons_to_reboot(deadline: Deadline) -> list[str]:
    booted = boot_time()
    new = [path for path in sorted(glob.glob(KERNELS)) if os.lstat(path).st_ctime > booted]
    new += _rpms_since(booted, deadline) if dnf.program() else []
    return [f"{REQUEST} exists"] * os.path.lexists(REQUEST) + [f"{name} was installed after the boot" for name in new]


def boot_time() -> float:
    """When the first process started, which also holds for a host that shares its kernel."""
    ticks = int(files.read_text("/proc/1/stat").rpartition(")")[2].split()[19])
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")


def _rpms_since(booted: float, deadline: Deadline) -> list[str]:
    listed = process.run(["rpm", "--query", "--all", "--queryformat", "%{NAME} %{INSTALLTIME}\\n"], deadline)
    pairs = (line.partition(" ") for line in listed.splitlines())
    return sorted({name for name, _space, at in pairs if name in RPMS_OF_THE_BOOT and int(at) > booted})


def runs_replaced_program(unit: str, deadline: Deadline) -> bool:
    pid = process.run(["systemctl", "show", "--property=MainPID", "--value", f"{unit}.service"], deadline).strip()
    with contextlib.suppress(OSError):  # it has no process
        return os.readlink(f"/proc/{pid}/exe").endswith(" (deleted)")
    return False
