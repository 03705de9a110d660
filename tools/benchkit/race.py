"""Slipway beside kubeadm, each on bare hosts of its own: the parts `runs` and `upgrade`."""

import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from labkit import programs, upstream

from . import baseline_files, cluster
from .cluster import Cost, Hosts
from .options import Options
from .tables import heading, row, spread

OLD, NEW = upstream.KUBERNETES_VERSIONS[0], upstream.KUBERNETES_VERSIONS[-1]
WORKERS = 2
LATENCY = 50
DEPLOY, AGAIN, JOIN, UPGRADE = "Fresh deploy", "Unchanged re-run", "Add a worker", f"Upgrade from {OLD} to {NEW}"
FIRST_AGAIN = "Unchanged re-run, the first after the deploy"
BARE_PING, PING = "Ping, bare hosts", "Ping, deployed hosts"
FAR_PING, FAR_AGAIN = f"Ping, {LATENCY} ms away", f"Unchanged re-run, {LATENCY} ms away"

# By side and run.
Round = dict[tuple[str, str], Cost]
# Takes bare hosts and the folder of the baseline's files, and yields each run with its cost.
Side = Callable[[Hosts, Path], Iterator[tuple[str, Cost]]]


class Ratio(NamedTuple):
    run: str  # of Slipway
    against: tuple[str, str]
    target: float | None = None


RATIOS = (
    Ratio(DEPLOY, ("kubeadm", DEPLOY), 0.65),
    Ratio(JOIN, ("kubeadm", JOIN), 1.6),
    Ratio(AGAIN, ("Slipway", BARE_PING), 2),
    Ratio(AGAIN, ("Slipway", PING), 2),
    Ratio(FIRST_AGAIN, ("Slipway", PING)),
    Ratio(FAR_AGAIN, ("Slipway", FAR_PING)),
    Ratio(UPGRADE, ("kubeadm", UPGRADE)),
)


def runs(options: Options) -> None:
    _race(options, "runs", WORKERS + 1, {"kubeadm": _kubeadm_runs, "Slipway": _slipway_runs})


def upgrade(options: Options) -> None:
    _race(options, "upgrade", WORKERS, {"kubeadm": _kubeadm_upgrade, "Slipway": _slipway_upgrade})


def _kubeadm_runs(hosts: Hosts, files: Path) -> Iterator[tuple[str, Cost]]:
    yield DEPLOY, _kubeadm(hosts, "deploy", files, NEW, hosts.workers)
    hosts.enlist(WORKERS + 1)
    yield JOIN, _kubeadm(hosts, "join", files, NEW, hosts.workers[-1:])


def _slipway_runs(hosts: Hosts, _files: Path) -> Iterator[tuple[str, Cost]]:
    yield BARE_PING, hosts.ping("bare-ping")
    hosts.disconnect(*hosts.servers, *hosts.workers)
    yield DEPLOY, hosts.play("deploy", "site.yml")
    hosts.expect_ready(NEW)
    pairs = [(hosts.ping(f"ping-{n}", times=1), hosts.play(f"re-run-{n}", "site.yml")) for n in (1, 2, 3)]
    yield PING, cluster.middle([ping for ping, _again in pairs])
    yield AGAIN, cluster.middle([again for _ping, again in pairs])
    yield FIRST_AGAIN, pairs[0][1]
    with hosts.far_away(LATENCY) as round_trip:
        print(f"A round trip to a host takes {round_trip:.1f} ms.", flush=True)
        yield FAR_PING, hosts.ping("far-ping", times=1)
        yield FAR_AGAIN, hosts.play("far-re-run", "site.yml")
    hosts.enlist(WORKERS + 1)
    yield JOIN, hosts.play("join", "playbooks/join.yml", f"--extra-vars=slipway_nodes={hosts.workers[-1]}")
    hosts.expect_ready(NEW)


def _kubeadm_upgrade(hosts: Hosts, files: Path) -> Iterator[tuple[str, Cost]]:
    _kubeadm(hosts, "deploy", files, OLD, hosts.workers)
    yield UPGRADE, _kubeadm(hosts, "upgrade", files, NEW, hosts.workers)


def _slipway_upgrade(hosts: Hosts, _files: Path) -> Iterator[tuple[str, Cost]]:
    hosts.play("deploy", "site.yml", f"--extra-vars=slipway_kubernetes_version={OLD}")
    hosts.expect_ready(OLD)
    yield UPGRADE, hosts.play("upgrade", "site.yml", f"--extra-vars=slipway_kubernetes_version={NEW}")
    hosts.expect_ready(NEW)


def _kubeadm(hosts: Hosts, verb: str, files: Path, version: str, workers: list[str]) -> Cost:
    baseline_files.prepare(files, version)
    cost = hosts.timed(verb, sys.executable, "-m", "benchkit.baseline", verb, str(files), version, *workers)
    hosts.expect_ready(version)
    return cost


def _race(options: Options, part: str, workers: int, sides: Mapping[str, Side]) -> None:
    print(f"\n{conditions()}\nEach run's output and report are in {options.folder}.", flush=True)
    rounds: list[Round] = []
    with tempfile.TemporaryDirectory(prefix="slipway-baseline-") as files:
        for number in range(options.rounds):
            rounds.append({})
            for side in turns(options.sides, number):
                with cluster.bare_hosts(options.folder / f"{part}-{number + 1}-{side.lower()}", workers) as hosts:
                    hosts.enlist(WORKERS)
                    rounds[-1].update({(side, run): cost for run, cost in sides[side](hosts, Path(files))})
    print_tables(rounds)


def conditions() -> str:
    has_router = any(each.project == "kube_router" for each in programs.found())
    policy = "with kube-router" if has_router else "WITHOUT kube-router, which LAB_PROGRAMS lacks"
    versions = f" Only Slipway gets {chosen}." if (chosen := os.environ.get("LAB_VERSIONS")) else ""
    return f"Slipway runs with default settings, {policy}, on {len(os.sched_getaffinity(0))} cores.{versions}"


def turns(sides: Sequence[str], round_number: int) -> Sequence[str]:
    """The machine's speed drifts, so neither side always goes first."""
    return sides[::-1] if round_number % 2 else sides


def print_tables(rounds: Sequence[Round]) -> None:
    heading(["Run", "by", "seconds", "MiB sent", "peak MiB", "CPU s, controller", "CPU s, hosts", "calls: cp1, worker"])
    for side, run in rounds[0]:
        costs = [each[side, run] for each in rounds]
        fields = ("mib_sent", "peak_mib", "controller_cpu", "hosts_cpu")
        medians = [statistics.median(getattr(cost, field) for cost in costs) for field in fields]
        calls = [statistics.median_low(host) for host in zip(*(cost.calls for cost in costs), strict=True)]
        by = "Ansible" if run in (BARE_PING, PING, FAR_PING) else side
        row(run, by, spread([cost.seconds for cost in costs]), *medians, ", ".join(map(str, calls)))
    if compared := list(ratios(rounds)):
        heading(["Slipway's", "divided by", "ratio", "target", "holds"])
        for cells in compared:
            row(*cells)
    print("\nPeak MiB is the resident memory of the run's largest single process on the controller.", flush=True)


def ratios(rounds: Sequence[Round]) -> Iterator[tuple[str, ...]]:
    """Each is taken within a round, where the machine's speed was most alike, and then the median of those."""
    for run, against, target in RATIOS:
        if {("Slipway", run), against} <= rounds[0].keys():
            values = [each["Slipway", run].seconds / each[against].seconds for each in rounds]
            verdict = (
                ("", "") if target is None else (f"{target:g}", "yes" if statistics.median(values) <= target else "NO")
            )
            yield run, "kubeadm's" if against[0] == "kubeadm" else against[1], spread(values, 2), *verdict
