"""What a `fleet` pass costs by itself, when it runs no cluster."""

import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources import channels, registry
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources.snapshots import Snapshots
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.cluster_status import (
    Found,
    Identity,
    Status,
    Version,
)
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.store import Store
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.fleet import FleetSettings

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENTS = ["test", "production"]
INVENTORY = "[control_plane]\ncp[1:3]\n\n[worker]\nw[1:5]\n"


def measure(clusters: int) -> float:
    """CPU seconds for a first pass over up-to-date clusters, with the start of Ansible and the fetch of a channel."""
    with _fleet(clusters) as settings:
        began = _cpu_seconds()
        _play(settings, {"up-to-date": clusters})
        return _cpu_seconds() - began


def preview(clusters: int) -> float:
    """CPU seconds for `--check`, when the half of the fleet that is in test has yet to prove a new version."""
    with _fleet(clusters) as settings:
        _play(settings, {"up-to-date": clusters})
        _commit(Path(settings.fleet_channels["stable"]["git"]), replicas=3)
        began = _cpu_seconds()
        _play(settings, {"queued": 1, "held": clusters - 1}, "--check")
        return _cpu_seconds() - began


def _cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


@contextmanager
def _fleet(clusters: int) -> Iterator[FleetSettings]:
    with tempfile.TemporaryDirectory(prefix="slipway-fleet-") as name:
        folder = Path(name)
        settings = FleetSettings(
            fleet_dir=str(folder / "clusters"),
            fleet_status_dir=str(folder / "status"),
            fleet_channels={"stable": {"git": str(folder / "channel")}},
            # A playbook without plays: a cluster that was wrongly found due fails, and reaches no host.
            fleet_providers={"empty": {"provision": "empty.yml", "decommission": "empty.yml"}},
            fleet_environments=ENVIRONMENTS,
        )
        _commit(folder / "channel", replicas=2)
        _generate(clusters, settings)
        (folder / "clusters/empty.yml").write_text("[]\n")
        yield settings


def _play(settings: FleetSettings, expected: dict[str, int], *options: str) -> None:
    given = {f"slipway_{key}": value for key, value in vars(settings).items() if value}
    extra = json.dumps({**given, "slipway_fleet_format": "json"})
    command = [sys.executable, "-m", "ansible.cli.playbook", "playbooks/fleet.yml", "--extra-vars", extra, *options]
    environment = {key: value for key, value in os.environ.items() if key != "ANSIBLE_INVENTORY"}
    done = subprocess.run(
        command, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    counts = [json.loads(line)["counts"] for line in done.stdout.splitlines() if line.startswith("{")]
    if done.returncode or counts != [expected]:
        raise RuntimeError(f"The clusters are {counts}, not {expected}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")


def _commit(folder: Path, replicas: int) -> None:
    folder.mkdir(exist_ok=True)
    (folder / "channel.yml").write_text(f"slipway_dns_replicas: {replicas}\n")
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "commit.gpgsign=false"]
    for words in (["init", "--initial-branch=main"], ["add", "."], ["commit", "--message=Change"]):
        subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)


def _generate(clusters: int, settings: FleetSettings) -> None:
    fleet, store, now = Path(settings.fleet_dir), Store(Path(settings.fleet_status_dir)), datetime.now(UTC)
    store.create()
    head = channels.resolve(["stable"], settings, Snapshots(store.root / "channels"))["stable"]
    assert not head.error, head.error
    for number in range(clusters):
        folder = fleet / f"site-{number:05}"
        (folder / "group_vars").mkdir(parents=True)
        (folder / "hosts.ini").write_text(INVENTORY)
        (folder / "group_vars/all.yml").write_text(f"slipway_api_endpoint: api.{folder.name}.example.com\n")
        (folder / "cluster.yml").write_text(
            f"alias: Site {number}\naccount: region-{number % 10}\nenvironment: {ENVIRONMENTS[number % 2]}\n"
            "provider: empty\nchannel: stable\nlifecycle: ready\n"
        )
        cluster = registry.read(fleet, store, folder.name)
        assert cluster.record, cluster.error
        version = Version(head.digest, cluster.digest, head.commit)
        identity = Identity(cluster.id, tuple(f"node{each}.{cluster.id}.example.com:22" for each in range(8)))
        status = Status().begun(cluster.record, version, now).succeeded(now, "", identity)
        with store.claimed(cluster.id):
            store.write(cluster.id, status.found(Found.HEALTHY, "", now, "", cluster.digest))
