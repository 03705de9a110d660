"""Making and removing a whole lab."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from labkit import artifacts, disk, entry, inventory, machine, network, power, processes, ssh, supervisor
from labkit.cache import remove_tree
from labkit.layout import Lab
from labkit.shell import LabError, say, wait_until
from labkit.topology import Topology


def up(lab: Lab, topology: Topology) -> None:
    with _alone(lab):
        if lab.is_up():
            raise LabError("this clone's lab is already running; use it, or remove it with `tools/lab down`")
        machine.prepare(len(topology.hosts), any(host.virtual for host in topology.hosts))
        supplies = artifacts.fetch(topology.release)
        _remove(lab)
        try:
            _write_state(lab, topology, supplies)
            _boot(lab, topology)
        except BaseException:
            _remove(lab)
            raise
        lab.ready_marker.touch()
    say(f"up: {', '.join(host.name for host in topology.hosts)}; the inventory is {lab.inventory}")


def down(lab: Lab) -> None:
    with _alone(lab):
        _remove(lab)


@contextmanager
def _alone(lab: Lab) -> Iterator[None]:
    clone = os.open(lab.clone, os.O_RDONLY)
    try:
        fcntl.flock(clone, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise LabError("another `tools/lab up` or `down` is at work in this clone") from None
    else:
        yield
    finally:
        os.close(clone)


def _write_state(lab: Lab, topology: Topology, supplies: artifacts.Artifacts) -> None:
    for folder in (lab.runtime, lab.state, lab.output, lab.programs):
        folder.mkdir()
    lab.debian.symlink_to(supplies.debian)
    (lab.programs / "kubectl").symlink_to(supplies.kubectl)
    topology.save(lab.topology_file)
    ssh.configure(lab, topology)
    inventory.write(lab, topology, supplies.variables)
    entry.give_to_caller(lab.state)
    entry.give_to_caller(lab.ssh_sockets)


def _boot(lab: Lab, topology: Topology) -> None:
    network.create(lab, topology)
    for host in topology.hosts:
        disk.create(lab, topology, host)
        supervisor.launch(lab, host.name)
    for host in topology.hosts:
        power.start(lab, topology, host)


def _remove(lab: Lab) -> None:
    """Trusts no record, so that it also clears up after a crash."""
    lab.ready_marker.unlink(missing_ok=True)
    hosts = lab.name_of("*")
    # Supervisors get the chance to reap their hosts; whatever remains is ended without them.
    processes.kill_cgroups(hosts)
    wait_until(lambda: not processes.find_cgroups(hosts), 3)
    processes.empty_namespace(lab.namespace)
    processes.remove_cgroups(hosts)
    network.remove_all(lab)
    remove_tree(lab.runtime)
    remove_tree(lab.state)
