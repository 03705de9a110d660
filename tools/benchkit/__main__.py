"""`python -m benchkit [PART...]` prints the tables of docs/performance.md."""

import statistics
import sys
from collections.abc import Iterable

from . import cluster, fleet, scale, through_ansible

ROUNDS = 3
WORKERS = (2, 10, 20)
TARGETS = {"Fresh deploy": 24, "Unchanged re-run": 4, "Add a worker": 8}


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def heading(cells: Iterable[str]) -> None:
    names = list(cells)
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


def runs() -> None:
    rounds = [cluster.one_round() for _ in range(ROUNDS)]
    ping = statistics.median(each["Ping"]["seconds"] for each in rounds)
    columns = list(rounds[0]["Fresh deploy"])
    heading(["Run", "pings", "target", *columns])
    for name, first in rounds[0].items():
        medians = {column: statistics.median(each[name][column] for each in rounds) for column in first}
        row(name, medians["seconds"] / ping, TARGETS.get(name, ""), *(medians.get(column, "") for column in columns))


def workers() -> None:
    for count in WORKERS:
        figures = cluster.many_workers(count)
        if count == WORKERS[0]:
            heading(["Workers", *figures])
        row(count, *figures.values())


def planning() -> None:
    heading(["Hosts", "state", "validation, s", "loading, s", "planning, s", "reporting, s", "peak MiB"])
    for hosts in scale.SIZES:
        for state, stages in scale.measure(hosts).items():
            row(hosts, state, *(f"{cost['seconds']:.2f}" for cost in stages.values()), stages["reporting"]["peak_mib"])


def check() -> None:
    heading(["Hosts", "site --check, s"])
    for hosts in (50, 500):
        row(hosts, through_ansible.measure(hosts))


def passes() -> None:
    heading(["Clusters", "pass, CPU s"])
    for clusters in (100, 1000):
        row(clusters, fleet.measure(clusters))
    heading(["Clusters", "--check with a new version, CPU s"])
    for clusters in (10_000, 20_000, 40_000):
        row(clusters, fleet.preview(clusters))


PARTS = {"runs": runs, "workers": workers, "planning": planning, "check": check, "fleet": passes}

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"There is no part {', '.join(unknown)}. The parts are {', '.join(PARTS)}.")
for part in sys.argv[1:] or PARTS:
    try:
        PARTS[part]()
    finally:
        if part in ("runs", "workers"):
            cluster.lab("down")
