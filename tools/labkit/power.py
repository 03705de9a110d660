"""What can be done to one host. Each public function is the command of the same name."""

from labkit import debian, disk, network, ssh, supervisor
from labkit.layout import Lab
from labkit.shell import LabError, last_lines, wait_until
from labkit.topology import Host, Topology


def start(lab: Lab, _: Topology, host: Host) -> None:
    supervisor.launch(lab, host.name)
    _await_ssh(lab, host)


def stop(lab: Lab, _: Topology, host: Host) -> None:
    def is_off() -> bool:
        supervisor.engine_of(host).cut_power(lab, host)
        return not supervisor.is_running(lab, host.name)

    # The link goes first: a host that loses power does not close its connections.
    network.unplug(lab, host.name)
    if not wait_until(is_off, 90):
        raise LabError(f"{host.name} does not stop; `tools/lab down` removes the whole lab")
    supervisor.clear_away(lab, host.name)


def reboot(lab: Lab, topology: Topology, host: Host) -> None:
    engine = supervisor.engine_of(host)
    engine.shut_down(lab, host)
    wait_until(lambda: not supervisor.is_running(lab, host.name), engine.SHUTDOWN_SECONDS)
    stop(lab, topology, host)
    start(lab, topology, host)


def replace(lab: Lab, topology: Topology, host: Host) -> None:
    stop(lab, topology, host)
    disk.create(lab, topology, host)
    start(lab, topology, host)


def cut(lab: Lab, _: Topology, host: Host) -> None:
    _require_running(lab, host)
    network.set_link(lab, host.name, "down")
    ssh.close_connections(lab, host.name, "stop")


def heal(lab: Lab, _: Topology, host: Host) -> None:
    _require_running(lab, host)
    network.set_link(lab, host.name, "up")
    _await_ssh(lab, host)


def _require_running(lab: Lab, host: Host) -> None:
    if not supervisor.is_running(lab, host.name):
        raise LabError(f"{host.name} is stopped; boot it with `tools/lab start {host.name}`")


def _await_ssh(lab: Lab, host: Host) -> None:
    def answers() -> bool:
        if not supervisor.is_running(lab, host.name):
            raise LabError(f"{host.name} did not boot:\n{last_lines(supervisor.log_of(lab, host.name).read_text())}")
        return ssh.answers(lab, debian.USER, host.name)

    seconds = supervisor.engine_of(host).BOOT_SECONDS
    if not wait_until(answers, seconds):
        raise LabError(f"{host.name} runs, but SSH did not answer within {seconds} seconds")
