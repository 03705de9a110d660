"""A fleet in a temporary folder. Its provider's playbooks touch nothing outside that folder."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet import configuration
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.running.credentials import Credentials
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.running.playbook_run import PlaybookRun
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling import loop
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources import identities
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.cluster_status import Identity
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.store import Store
from unit.fleet.world import World

ROOT = Path(__file__).parents[3]
INVENTORY = {"all": {"hosts": {"node": {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}}}}


class Fleet:
    def __init__(self, root):
        self.root = root
        self.store = Store(root / "status")
        self.said = []
        self.variables = {
            "dir": str(root / "clusters"),
            "status_dir": str(root / "status"),
            "channels": {"stable": {"git": str(root / "channel")}},
            "providers": {"files": {"provision": "up.yml", "decommission": "down.yml"}},
            "enabled_providers": ["files"],
            "environments": ["test", "production"],
            "soak": 0,
        }
        for name in ("up", "down"):
            self.playbook(name, {"debug": {"msg": name}})
        (root / "channel").mkdir()
        self.git("init", "--initial-branch=main")
        self.commit({"channel.yml": "release: 1\n"})

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        return path

    def playbook(self, name, *tasks, hosts="all"):
        self.write(f"clusters/{name}.yml", [{"hosts": hosts, "gather_facts": False, "tasks": list(tasks)}])

    def cluster(self, name, **record):
        usual = {"environment": "test", "provider": "files", "channel": "stable", "lifecycle": "requested"}
        self.write(
            f"clusters/{name}/cluster.yml", {key: value for key, value in (usual | record).items() if value is not None}
        )
        if not (self.root / f"clusters/{name}/hosts.yml").exists():
            self.write(f"clusters/{name}/hosts.yml", INVENTORY)

    def git(self, *words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *words], cwd=self.root / "channel", text=True).strip()

    def commit(self, files):
        for name, content in files.items():
            self.write(f"channel/{name}", content)
        self.git("add", ".")
        self.git("commit", "--allow-empty", "--message=Change")
        return self.git("rev-parse", "HEAD")

    def prefixed(self, **variables):
        return {f"slipway_fleet_{name}": value for name, value in (self.variables | variables).items()}

    def reconcile(self, dry=False, **variables):
        settings = configuration.read(self.prefixed(**variables), Path)
        return loop.reconcile(settings, Credentials(), dry, self.said.append)

    def states(self, **variables):
        """After a pass."""
        self.reconcile(**variables)
        return {entry["id"]: entry["state"] for entry in self.overview()["clusters"]}

    def overview(self):
        return json.loads((self.store.root / "fleet.json").read_text())

    def command(self, *options, **variables):
        extra = ["--extra-vars", json.dumps(self.prefixed(**variables))]
        return [sys.executable, "-m", "ansible.cli.playbook", str(ROOT / "playbooks/fleet.yml"), *extra, *options]

    def portrait(self, folder=""):
        paths = (self.root / folder).rglob("*")
        return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}


class Runs(list):
    """Stands in for Ansible. Each entry is a cluster, its playbook, and the channel's variable `release`."""

    def __init__(self):
        super().__init__()
        self.during = lambda _run: None

    def run(self, run, arguments):
        shared = yaml.safe_load((run.work / "shared.yml").read_text())["all"]["vars"]
        self.append((shared["slipway_cluster_name"], Path(arguments[-1]).stem, shared.get("release")))
        self.during(run)
        run.stopped_for, run.had_hosts = run.why_stop(), True
        run.output = "[ERROR]: The release is bad." if shared.get("release") == "bad" else ""
        return 2 if run.output or run.stopped_for else 0

    def taken(self):
        taken = self[:]
        self.clear()
        return taken


@pytest.fixture
def fleet(tmp_path):
    return Fleet(tmp_path)


@pytest.fixture
def world(tmp_path, monkeypatch):
    return World(tmp_path, monkeypatch)


@pytest.fixture
def runs(monkeypatch):
    runs = Runs()
    monkeypatch.setattr(PlaybookRun, "run", lambda run, arguments, *_rest: runs.run(run, arguments))
    monkeypatch.setattr(identities, "resolve", _plainly_resolved)
    return runs


def _plainly_resolved(options, _credentials, _work):
    """Without the start of Ansible: the workers of a YAML inventory, by name."""
    inventory = yaml.safe_load(Path(options[1].partition("=")[2]).read_text())
    return Identity("shop", tuple(inventory.get("worker", {}).get("hosts", ())))
