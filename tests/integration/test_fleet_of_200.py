"""200 clusters and a provider that only logs, through real runs of `ansible-playbook`. It needs no lab."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

pytestmark = pytest.mark.full

ROOT = Path(__file__).parents[2]
SIZES = {"test": 4, "staging": 16, "production": 180}
REGIONS = ("north", "east", "south", "west")
NAMES = {f"{environment[:4]}-{number:03}": environment for environment, size in SIZES.items() for number in range(size)}
LATE = sorted(name for name, environment in NAMES.items() if environment == "production")[::4]
ENTRY = "{{ {'cluster': fleet_cluster.id, 'release': release, 'at': now(utc=true).isoformat()} | to_json }}"


class Fleet:
    def __init__(self, root):
        self.root = root
        log = {"copy": {"content": ENTRY, "dest": f"{root}/log/{{{{ release }}}}.{{{{ fleet_cluster.id }}}}"}}
        refuse = {"fail": {"msg": "The release is bad."}, "when": "release == 'bad'"}
        self.write("clusters/log.yml", [{"hosts": "all", "gather_facts": False, "tasks": [log, refuse]}])
        (root / "log").mkdir()
        for name in NAMES:
            host = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
            self.write(f"clusters/{name}/hosts.yml", {"all": {"hosts": {"node": host}}})
            self.record(name)

    def write(self, name, value):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(yaml.safe_dump(value))

    def record(self, name, **more):
        labels = {"region": REGIONS[int(name[-3:]) % len(REGIONS)]}
        usual = {"lifecycle": "ready", "provider": "log", "channel": "stable", "environment": NAMES[name]}
        self.write(f"clusters/{name}/cluster.yml", {**usual, "alias": f"Shop {name[-3:]}", "labels": labels, **more})

    def publish(self, release):
        self.write("channel/channel.yml", {"release": release})

    def play(self, **more):
        """The counts of the states."""
        variables = {
            "dir": str(self.root / "clusters"),
            "status_dir": str(self.root / "status"),
            "channels": {"stable": {"folder": "../channel"}},
            "providers": {"log": {"provision": "log.yml", "decommission": "log.yml"}},
            "environments": list(SIZES),
            "soak": 0,
            "backoff": "1d",
        }
        extra = json.dumps({f"slipway_fleet_{name}": value for name, value in (variables | more).items()})
        environment = {name: value for name, value in os.environ.items() if name != "ANSIBLE_INVENTORY"}
        command = [sys.executable, "-m", "ansible.cli.playbook", "playbooks/fleet.yml", "--extra-vars", extra]
        (self.root / "status/fleet.json").unlink(missing_ok=True)
        subprocess.run(command, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL, timeout=7200, check=False)
        return json.loads((self.root / "status/fleet.json").read_text())["counts"]

    def logged(self, release):
        entries = (json.loads(path.read_text()) for path in self.root.glob(f"log/{release}.*"))
        return {each["cluster"]: datetime.fromisoformat(each["at"]).replace(tzinfo=UTC) for each in entries}


def window(hours_from_now):
    """Six hours, every day."""
    opens = datetime.now(UTC) + timedelta(hours=hours_from_now)
    return f"Mon-Sun {opens:%H:%M}-{opens + timedelta(hours=6):%H:%M} UTC"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    return Fleet(tmp_path_factory.mktemp("fleet"))


def test_all_are_built(fleet):
    fleet.publish("first")
    assert fleet.play() == {"succeeded": 200}


def test_a_good_version_reaches_each_in_its_stage_and_its_window(fleet):
    for name in NAMES:
        fleet.record(name, window=window(12 if name in LATE else -1))
    fleet.publish("good")
    assert fleet.play() == {"succeeded": 155, "waiting": 45}
    logged = fleet.logged("good")
    assert set(logged) == set(NAMES) - set(LATE)
    assert [NAMES[name] for name in sorted(logged, key=logged.get)] == [NAMES[name] for name in NAMES if name in logged]

    for name in LATE:
        fleet.record(name, window=window(-1))
    assert fleet.play() == {"succeeded": 45, "up-to-date": 155}
    assert fleet.logged("good").keys() == NAMES.keys() and fleet.logged("good").items() >= logged.items()


def test_a_bad_version_touches_one(fleet):
    fleet.publish("bad")
    assert fleet.play(concurrency=50) == {"failed": 1, "held": 199}
    assert fleet.play(concurrency=50) == {"backing-off": 1, "held": 199}
    assert [NAMES[name] for name in fleet.logged("bad")] == ["test"]
