"""`python -m benchkit [PART...]` prints the tables of docs/performance.md."""

import signal
import sys

from . import fleet, growth, race, rollout, scale, through_ansible
from .options import Options, parse
from .tables import heading, row


def planning(_options: Options) -> None:
    heading(["Hosts", "state", *(f"{stage}, s" for stage in scale.STAGES), "peak MiB"])
    for hosts in scale.SIZES:
        for state, stages in scale.measure(hosts).items():
            row(hosts, state, *(f"{cost['seconds']:.2f}" for cost in stages.values()), stages["reporting"]["peak_mib"])


def check(_options: Options) -> None:
    heading(["Hosts", "site --check, s"])
    for hosts in (50, 500):
        row(hosts, through_ansible.measure(hosts))


def passes(_options: Options) -> None:
    heading(["Clusters", "pass, CPU s"])
    for clusters in (100, 1000):
        row(clusters, fleet.measure(clusters))
    heading(["Clusters", "--check with a new version, CPU s"])
    for clusters in (10_000, 20_000, 40_000):
        row(clusters, fleet.preview(clusters))


PARTS = {
    "runs": race.runs,
    "upgrade": race.upgrade,
    "workers": growth.workers,
    "planning": planning,
    "check": check,
    "rollout": rollout.table,
    "fleet": passes,
}

# So that a time limit, like Ctrl-C, removes the lab and the baseline's files.
signal.signal(signal.SIGTERM, signal.default_int_handler)
options = parse(sys.argv[1:], PARTS)
for part in options.parts:
    PARTS[part](options)
