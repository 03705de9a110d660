"""Timing real runs on the lab."""

from __future__ import annotations

import json
import shlex
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.releases import RELEASES
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.store import Store, default_cache
from labkit import debian, machine, network, programs, ssh, topology, upstream
from labkit.layout import Lab

from . import baseline, meters

ROOT = Path(__file__).resolve().parents[2]
LAB = Lab(ROOT)
# The time to open a connection is that of one round trip.
ROUND_TRIPS = """
import socket, sys, time
for attempt in range(5):
    began = time.monotonic()
    with socket.create_connection((sys.argv[1], 22), timeout=10):
        print((time.monotonic() - began) * 1000)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    mib_sent: float
    peak_mib: float  # resident, of the largest single process of the run on the controller
    controller_cpu: float  # the run's processes, and the shared SSH connections
    hosts_cpu: float  # all that ran on the hosts meanwhile, the cluster included
    sessions_cpu: float  # the part of that which Ansible ran over SSH
    calls: tuple[int, ...] = ()  # of modules: on the first control-plane host, and on the last worker


def middle(costs: list[Cost]) -> Cost:
    """That of the run with the median time."""
    return sorted(costs, key=lambda each: each.seconds)[len(costs) // 2]


def lab(*words: str) -> str:
    command = [str(ROOT / "tools/lab"), *words]
    done = subprocess.run(
        command, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=3600, check=False
    )
    if done.returncode:
        raise SystemExit(f"tools/lab {' '.join(words)} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


class Hosts:
    """A lab of bare hosts. Each run leaves its output, figures and report in the folder."""

    def __init__(self, folder: Path, workers: int) -> None:
        lab("up", "--workers", str(workers))
        folder.mkdir(parents=True)
        self._folder, self._inventory = folder, yaml.safe_load(LAB.inventory.read_text())
        self._topology = topology.load(LAB.topology_file)
        self.servers = [host.name for host in self._topology.groups["control_plane"]]
        self.enlist(workers)
        _fill_cache()

    def enlist(self, workers: int) -> None:
        """The inventory has only this many workers. The others stay bare."""
        inventory = with_workers(self._inventory, workers)
        LAB.inventory.write_text(yaml.safe_dump(inventory, sort_keys=False))
        self.workers = list(inventory["all"]["children"]["worker"]["hosts"])

    def timed(self, name: str, *command: str, watched: tuple[str, ...] = ()) -> Cost:
        log, calls = self._folder / f"{name}.log", {host: module_calls(host) for host in watched}
        sent, before = _bytes_sent(), meters.read(LAB)
        used = json.loads(lab("run", sys.executable, str(Path(__file__).with_name("stopwatch.py")), str(log), *command))
        after = meters.read(LAB)
        if used["status"]:
            raise SystemExit(f"{' '.join(command)} failed:\n{log.read_text(errors='replace')[-6000:]}\nSee {log}")
        cost = Cost(
            seconds=used["seconds"],
            mib_sent=(_bytes_sent() - sent) / 2**20,
            peak_mib=used["peak_mib"],
            controller_cpu=used["cpu"] + meters.growth(before.masters, after.masters),
            hosts_cpu=after.hosts - before.hosts,
            sessions_cpu=meters.growth(before.sessions, after.sessions),
            calls=tuple(module_calls(host) - earlier for host, earlier in calls.items()),
        )
        (self._folder / f"{name}.cost.json").write_text(json.dumps(asdict(cost)))
        print(f"{self._folder.name}: {name} took {cost.seconds:.1f} s", file=sys.stderr, flush=True)
        return cost

    def play(self, name: str, *words: str) -> Cost:
        report = LAB.output / "report.json"
        report.unlink(missing_ok=True)
        try:
            return self.timed(name, "ansible-playbook", *words, watched=(self.servers[0], self.workers[-1]))
        finally:
            if report.exists():
                shutil.copy(report, self._folder / f"{name}.report.json")

    def ping(self, name: str, times: int = 3) -> Cost:
        """The median, with connections open."""
        for host in (*self.servers, *self.workers):
            if not (LAB.ssh_sockets / f"{debian.USER}@{host}").exists():
                lab("run", *ssh.command(LAB, debian.USER, host), "true")
        names = [f"{name}-{number + 1}" for number in range(times)] if times > 1 else [name]
        return middle([self.timed(each, "ansible", "all", "--module-name=ping") for each in names])

    def disconnect(self, *hosts: str) -> None:
        for host in hosts:
            ssh.close_connections(LAB, host, "exit")

    def expect_ready(self, version: str) -> None:
        """So that no figure is that of a run which did less."""
        lines = lab(
            "run", "kubectl", "get", "nodes", f"--output=jsonpath={{range .items[*]}}{baseline.NODE_LINE}{{end}}"
        )
        if baseline.unready(lines.splitlines(), (*self.servers, *self.workers), version):
            raise SystemExit(f"Not all nodes are Ready with {version}:\n{lines}")

    @contextmanager
    def far_away(self, milliseconds: int) -> Iterator[float]:
        """Yields the round trip that the controller then has."""
        lab("delay", str(milliseconds))
        got = round_trip(self._topology.addresses(self._topology.hosts[0].number)[0])
        if not 0.9 * milliseconds <= got <= 1.5 * milliseconds:
            raise SystemExit(f"A round trip takes {got:.1f} ms, not {milliseconds}.")
        yield got
        lab("delay", "0")


@contextmanager
def bare_hosts(folder: Path, workers: int) -> Iterator[Hosts]:
    lab("down")
    try:
        yield Hosts(folder, workers)
    finally:
        lab("down")


def with_workers(inventory: dict[str, Any], count: int) -> dict[str, Any]:
    groups = inventory["all"]["children"]
    workers = dict(list(groups["worker"]["hosts"].items())[:count])
    return {"all": {**inventory["all"], "children": {**groups, "worker": {"hosts": workers}}}}


def round_trip(address: str, source: str = "") -> float:
    """In milliseconds, from the controller or else from this host."""
    words = ("ssh", source, shlex.join(["python3", "-c", ROUND_TRIPS, address]))
    times = lab(*words) if source else lab("run", sys.executable, "-c", ROUND_TRIPS, address)
    return statistics.median(map(float, times.split()))


def module_calls(host: str) -> int:
    """As the host has logged them: each goes through sudo."""
    return lab("ssh", host, "journalctl --sync; journalctl --identifier=sudo --output=cat").count("BECOME-SUCCESS")


def _fill_cache() -> None:
    """Slipway checks and unpacks each release once on a controller, which is no part of a run's time."""
    variables = yaml.safe_load((LAB.inventory.parent / "group_vars/all/lab.yml").read_text())
    store = Store(default_cache(), folder=Path(variables["slipway_bundle"]))
    for name, release in RELEASES.items():
        own = variables.get(f"slipway_{release.project}_version")
        more = [each.version for each in programs.found() if each.project == release.project]
        chosen = [own] if own else more
        for version in upstream.KUBERNETES_VERSIONS if release.project == "kubernetes" else chosen:
            store.programs(name, version, machine.architecture())


def _bytes_sent() -> int:
    """By the controller, whose link is the lab's bridge, or the delayed one."""
    links = json.loads(lab("run", "ip", "-json", "-statistics", "link", "show"))
    return sum(link["stats64"]["tx"]["bytes"] for link in links if link["ifname"] in (network.BRIDGE, network.FAR_LINK))
