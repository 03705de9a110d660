"""One process per running host. It plays the firmware: a host that reboots itself comes back."""

import fcntl
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Protocol, TextIO

from labkit import container, layout, network, processes, ssh, topology, vm
from labkit.layout import Lab
from labkit.topology import Host, Topology

MAX_BOOTS = 1000


class Engine(Protocol):
    SHUTDOWN_SECONDS: int
    BOOT_SECONDS: int

    def run(self, lab: Lab, topology: Topology, host: Host) -> bool: ...
    def shut_down(self, lab: Lab, host: Host) -> None: ...
    def cut_power(self, lab: Lab, host: Host) -> None: ...


def engine_of(host: Host) -> Engine:
    if host.virtual:
        return vm
    return container


def log_of(lab: Lab, host: str) -> Path:
    return lab.folder_of(host) / "boot.log"


def launch(lab: Lab, host: str) -> None:
    """Start the host's supervisor, unless it has one."""
    with _lock_file(lab, host).open("w") as lock:
        if not _acquire(lock, fcntl.LOCK_EX):
            return
        with log_of(lab, host).open("w") as log:
            # It inherits the lock, and joins the lab's network so that `down` finds it.
            subprocess.Popen(
                ["nsenter", f"--net={lab.namespace}", sys.executable, "-B", "-m", "labkit.supervisor", host],
                cwd=lab.clone / "tools",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )


def is_running(lab: Lab, host: str) -> bool:
    with _lock_file(lab, host).open("w") as lock:
        return not _acquire(lock, fcntl.LOCK_SH)


def clear_away(lab: Lab, host: str) -> None:
    """Remove all of a host but its disk."""
    network.unplug(lab, host)
    ssh.close_connections(lab, host, "exit")
    processes.remove_cgroups(lab.name_of(host))
    network.remove_namespace(lab.name_of(host))
    shutil.rmtree(lab.runc_state / lab.name_of(host), ignore_errors=True)


def _lock_file(lab: Lab, host: str) -> Path:
    return lab.runtime / f"{host}.lock"


def _acquire(lock: TextIO, kind: int) -> bool:
    try:
        fcntl.flock(lock, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _supervise(lab: Lab, host: str) -> None:
    hosts = topology.load(lab.topology_file)
    clear_away(lab, host)
    for _ in range(MAX_BOOTS):
        try:
            wants_reboot = engine_of(hosts.host(host)).run(lab, hosts, hosts.host(host))
        finally:
            clear_away(lab, host)
        if not wants_reboot:
            return


if __name__ == "__main__":
    _supervise(layout.of_this_clone(), sys.argv[1])
