"""The part `workers`: whether a re-run grows with the workers because of Slipway, or because they share its cores."""

import statistics
import time
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from . import cluster, meters
from .options import Options
from .race import NEW, conditions
from .tables import heading, row

IDLE_SECONDS = 10


class Size(NamedTuple):
    workers: int
    growing: float  # seconds of the `site` that brought the cluster to this size
    idle_cores: float
    ping: float
    again: float
    controller_cpu: float
    sessions_cpu: float


def workers(options: Options) -> None:
    print(f"\n{conditions()}\nEach run's output and report are in {options.folder}.", flush=True)
    totals = ["ping, s", "re-run, s", "its CPU s, controller", "its CPU s, hosts"]
    heading(["Workers", "site to get there, s", "cores that the idle cluster uses", *totals])
    sizes = []
    with cluster.bare_hosts(options.folder / "workers", max(options.workers)) as hosts:
        for count in options.workers:
            sizes.append(size := _measure(hosts, count, options.rounds))
            row(size.workers, size.growing, *(f"{figure:.2f}" for figure in size[2:]))
    heading(["For each further worker", "site, s", "idle cores", *totals])
    for span, figures in slopes(sizes):
        row(span, *(f"{figure:.3f}" for figure in figures))
    print(
        "\nSlipway's part is flat if its CPU seconds for each further worker are. Those on the hosts are of what it ran"
        " over SSH.\nThe idle cluster takes its cores from every run, the ping included."
    )


def _measure(hosts: cluster.Hosts, count: int, rounds: int) -> Size:
    hosts.enlist(count)
    growing = hosts.play(f"{count}-site", "site.yml")
    hosts.expect_ready(NEW)
    ping = hosts.ping(f"{count}-ping")
    again = [hosts.play(f"{count}-re-run-{number + 1}", "site.yml") for number in range(rounds)]
    fields = ("seconds", "controller_cpu", "sessions_cpu")
    medians = [statistics.median(getattr(cost, field) for cost in again) for field in fields]
    # Last, when the cluster has had the longest to settle.
    return Size(count, growing.seconds, _idle_cores(), ping.seconds, *medians)


def _idle_cores() -> float:
    before, began = meters.read(cluster.LAB).hosts, time.monotonic()
    time.sleep(IDLE_SECONDS)
    return (meters.read(cluster.LAB).hosts - before) / (time.monotonic() - began)


def slopes(sizes: Sequence[Size]) -> Iterator[tuple[str, list[float]]]:
    for small, large in pairwise(sizes):
        added = [large.growing, *(more - less for less, more in zip(small[2:], large[2:], strict=True))]
        yield f"{small.workers} to {large.workers}", [each / (large.workers - small.workers) for each in added]
