"""The time of a whole `fleet` pass over clusters that are all up to date."""

import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources import channels, registry
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.cluster_status import Identity, Status, Version
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.store import Store
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.fleet import FleetSettings

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENTS = ["test", "staging", "production"]
INVENTORY = "[control_plane]\ncp[1:3]\n\n[worker]\nw[1:5]\n"


def measure(clusters: int) -> float:
    """Seconds, with the start of Ansible and the first fetch of a git channel."""
    with tempfile.TemporaryDirectory(prefix="slipway-fleet-") as name:
        folder = Path(name)
        settings = FleetSettings(
            fleet_dir=str(folder / "clusters"),
            fleet_status_dir=str(folder / "status"),
            fleet_channels={"stable": {"git": str(_channel(folder / "channel"))}},
            # Playbooks that do not exist: a cluster that was wrongly found due fails, and reaches no host.
            fleet_providers={"absent": {"provision": "absent.yml", "decommission": "absent.yml"}},
            fleet_environments=ENVIRONMENTS,
        )
        _generate(clusters, settings)
        extra = json.dumps({f"slipway_{key}": value for key, value in vars(settings).items()})
        command = [sys.executable, "-m", "ansible.cli.playbook", "playbooks/fleet.yml", "--extra-vars", extra]
        environment = {key: value for key, value in os.environ.items() if key != "ANSIBLE_INVENTORY"}
        began = time.monotonic()
        done = subprocess.run(
            command, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )
        seconds = time.monotonic() - began
        if done.returncode or json.loads((folder / "status/fleet.json").read_text())["counts"] != {
            "up-to-date": clusters
        }:
            raise RuntimeError(f"Not all clusters were up to date:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return seconds


def _channel(folder: Path) -> Path:
    folder.mkdir()
    (folder / "channel.yml").write_text("slipway_dns_replicas: 2\n")
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "commit.gpgsign=false"]
    for words in (["init", "--initial-branch=main"], ["add", "."], ["commit", "--message=Start"]):
        subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)
    return folder


def _generate(clusters: int, settings: FleetSettings) -> None:
    fleet, store, now = Path(settings.fleet_dir), Store(Path(settings.fleet_status_dir)), datetime.now(UTC)
    head = channels.resolve(["stable"], settings, None)["stable"]
    for number in range(clusters):
        folder = fleet / f"site-{number:05}"
        (folder / "group_vars").mkdir(parents=True)
        (folder / "hosts.ini").write_text(INVENTORY)
        (folder / "group_vars/all.yml").write_text(f"slipway_api_endpoint: api.{folder.name}.example.com\n")
        (folder / "cluster.yml").write_text(
            f"alias: Site {number}\naccount: region-{number % 10}\nenvironment: {ENVIRONMENTS[number % 3]}\n"
            "provider: absent\nchannel: stable\nlifecycle: ready\n"
        )
        cluster = registry.read(fleet, store, folder.name)
        assert cluster.record, cluster.error
        version = Version(head.digest, cluster.digest, head.commit)
        identity = Identity(cluster.id, tuple(f"node{each}.{cluster.id}.example.com:22" for each in range(8)))
        with store.claimed(cluster.id):
            store.write(cluster.id, Status().begun(cluster.record, version, now).succeeded(now, "", identity))
