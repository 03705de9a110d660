"""A host as QEMU sees it."""

import json
import re
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from labkit import network
from labkit.layout import Lab
from labkit.topology import Host, Topology

# Both allow for emulation on a busy machine.
SHUTDOWN_SECONDS = 120
BOOT_SECONDS = 900
MEMORY = "2560M"
# Under emulation, the mitigations of processor flaws slow every system call.
KERNEL_ARGUMENTS = "root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 mitigations=off"


def has_kvm(cpu_info: str, device: Path = Path("/dev/kvm")) -> bool:
    """Some virtual machines have the device, but no processor that could run a guest."""
    return device.exists() and bool(re.search(r"(?m)^flags\s*:.*\b(vmx|svm)\b", cpu_info))


def run(lab: Lab, topology: Topology, host: Host) -> bool:
    """Last as long as the host does. Return whether it asked for a reboot."""
    network.add_tap(lab, host)
    command = _command(lab, topology, host)
    folder = lab.folder_of(host.name)
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as qemu:
        assert qemu.stdin
        assert qemu.stdout
        with suppress(BrokenPipeError):
            qemu.stdin.write(_request("qmp_capabilities"))
        reasons = [
            event["data"]["reason"] for event in map(json.loads, qemu.stdout) if event.get("event") == "SHUTDOWN"
        ]
    print(f"{host.name} ended with status {qemu.returncode} {' '.join(reasons)}", flush=True)
    return "guest-reset" in reasons


def shut_down(lab: Lab, host: Host) -> None:
    _tell(lab, host, "system_powerdown")


def cut_power(lab: Lab, host: Host) -> None:
    _tell(lab, host, "quit")


def _command(lab: Lab, topology: Topology, host: Host) -> list[str]:
    is_fast = has_kvm(Path("/proc/cpuinfo").read_text())
    # An old model spares the emulation of wide vector instructions. With two emulated processors, one can run code
    # that the kernel is patching on the other, and the kernel panics.
    processor = "-accel kvm -cpu host -smp 2" if is_fast else "-accel tcg -cpu Nehalem -smp 1"
    security = "security=selinux enforcing=1" if topology.selinux else "security=apparmor"
    options = f"""
        {processor} -m {MEMORY} -nodefaults -display none -no-reboot -kernel base/kernel -initrd base/initrd
        -drive file=disk,format=raw,if=virtio,cache=unsafe -drive file=swap,format=raw,if=virtio,cache=unsafe
        -netdev tap,id=lab,ifname={host.name},script=no,downscript=no
        -device virtio-net-pci,netdev=lab,romfile=,mac={network.mac(host.number)} -device virtio-rng-pci
        -chardev file,id=console,path=console.log,append=on -serial chardev:console
        -qmp stdio -qmp unix:{_monitor(lab, host)},server=on,wait=off
    """
    return ["qemu-system-x86_64", *options.split(), "-append", f"{KERNEL_ARGUMENTS} {security}"]


def _monitor(lab: Lab, host: Host) -> Path:
    return lab.runtime / f"{host.name}.qmp"


def _tell(lab: Lab, host: Host, command: str) -> None:
    """A machine that does not run has no monitor. Callers wait for the effect."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as monitor:
        monitor.settimeout(10)
        monitor.connect(str(_monitor(lab, host)))
        with monitor.makefile("rb") as answers:
            answers.readline()
            for each in ("qmp_capabilities", command):
                monitor.sendall(_request(each))
                answers.readline()


def _request(command: str) -> bytes:
    return json.dumps({"execute": command}).encode() + b"\n"
