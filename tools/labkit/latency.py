"""Latency between the controller and the hosts. It needs no netem: wirefilter holds each frame back."""

import subprocess

from labkit import machine, network, processes
from labkit.layout import Lab
from labkit.shell import LabError, attempt, last_lines, wait_until
from labkit.topology import Topology

PACKAGE_OF_PROGRAM = {"wirefilter": "vde-wirefilter", "vde_plug": "vdeplug"}


def delay(lab: Lab, topology: Topology, round_trip: int) -> None:
    """In milliseconds. It replaces an earlier delay."""
    if round_trip:
        machine.provide(PACKAGE_OF_PROGRAM)
    _remove(lab, topology)
    if not round_trip:
        return
    try:
        network.move_controller_away(lab, topology)
        _connect(lab, round_trip)
    except BaseException:
        _remove(lab, topology)
        raise


def wire(round_trip: int) -> list[str]:
    near, far = (["vde_plug", f"tap://{tap}"] for tap in (network.FAR_LINK, network.FAR_PORT))
    return ["dpipe", *near, "=", "wirefilter", "-d", f"{round_trip / 2:g}", "=", *far]


def _connect(lab: Lab, round_trip: int) -> None:
    log = lab.runtime / "wire.log"
    with log.open("w") as output:
        # On the lab's network, where `down` finds it. A shell leads the session, because dpipe refuses to.
        started = subprocess.Popen(
            ["nsenter", f"--net={lab.namespace}", "sh", "-c", '"$@" & wait', "sh", *wire(round_trip)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    (lab.runtime / "wire.pid").write_text(str(started.pid))

    def carries() -> bool:
        port = attempt("bridge", "-n", lab.name, "link", "show", "dev", network.FAR_PORT).stdout
        return (
            "forwarding" in port
            and "LOWER_UP" in attempt("ip", "-n", lab.name, "link", "show", network.FAR_LINK).stdout
        )

    if not wait_until(carries, 10):
        raise LabError(f"wirefilter did not connect the controller:\n{last_lines(log.read_text())}")


def _remove(lab: Lab, topology: Topology) -> None:
    record = lab.runtime / "wire.pid"
    if record.exists():
        processes.end_session(lab.namespace, int(record.read_text()))
        record.unlink()
    network.move_controller_back(lab, topology)
