"""Two clusters of one host each, test and production, follow a git channel."""

import json
import shutil
from datetime import datetime
from pathlib import Path

import pytest
import yaml
from harness.inspection import assert_as_portrayed, portrait, secrets_in
from harness.lab import call

LAB_OPTIONS = ("--control-plane", "1", "--workers", "0", "--spare", "1")
HOSTS = {"test": "cp1", "production": "spare1"}


class Fleet:
    def __init__(self, lab, root):
        self.lab, self.root = lab, root
        self.bare = {host: portrait(lab, host) for host in HOSTS.values()}
        self.variables = {
            "fleet_dir": str(root / "clusters"),
            "fleet_status_dir": str(root / "status"),
            "fleet_channels": {"stable": {"git": str(root / "channel")}},
            "fleet_environments": list(HOSTS),
        }
        for name, host in HOSTS.items():
            groups = {group: {"hosts": {host: lab.entries[host]}} for group in ("control_plane", "worker")}
            self.write(
                f"clusters/{name}/hosts.yml", {"all": {"vars": lab.inventory["all"]["vars"], "children": groups}}
            )
            self.request(name, "requested")
        call("git", "init", "--initial-branch=main", str(root / "channel"))
        self.commit()

    def write(self, name, value):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(yaml.safe_dump(value))

    def request(self, name, lifecycle):
        self.write(f"clusters/{name}/cluster.yml", {"environment": name, "channel": "stable", "lifecycle": lifecycle})

    def commit(self, **addons):
        """The channel with just these addons, each a ConfigMap in the namespace given."""
        for name, namespace in addons.items():
            metadata = {"name": name, "namespace": namespace}
            self.write(f"channel/{name}.yml", {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
        shared = {name: value for name, value in self.lab.defaults.items() if name != "slipway_output_dir"}
        self.write("channel/channel.yml", {**shared, "slipway_addons": [f"{name}.yml" for name in addons]})
        git = ("git", "-C", str(self.root / "channel"), "-c", "user.name=test", "-c", "user.email=test@example.com")
        call(*git, "add", ".")
        call(*git, "commit", "--no-gpg-sign", "--message=Change the addons")
        return call(*git, "rev-parse", "HEAD").stdout.strip()

    def play(self, *options):
        return self.lab.play("fleet", *options, **self.variables)

    def states(self):
        return {
            each["id"]: each["state"] for each in json.loads((self.root / "status/fleet.json").read_text())["clusters"]
        }

    def status(self, name):
        return json.loads((self.root / f"status/clusters/{name}/status.json").read_text())

    def names(self, name, kind):
        kubeconfig = f"--kubeconfig={self.root}/status/clusters/{name}/output/admin.conf"
        return {item["metadata"]["name"] for item in self.lab.get(kind, kubeconfig)["items"]}


@pytest.fixture(scope="module")
def fleet(lab, tmp_path_factory):
    return Fleet(lab, tmp_path_factory.mktemp("fleet"))


def test_a_pass_creates_both(fleet):
    assert "must first run on test" in fleet.play("--check").text
    assert not (fleet.root / "status").exists()
    assert not secrets_in(fleet.play().output)
    for name, host in HOSTS.items():
        assert fleet.status(name)["lifecycle"] == "ready"
        assert fleet.names(name, "nodes") == {host}


def test_a_second_pass_does_nothing(fleet):
    before = {name: fleet.status(name) for name in HOSTS}
    assert not fleet.play().changed
    assert fleet.states() == dict.fromkeys(HOSTS, "up-to-date")
    assert {name: fleet.status(name) for name in HOSTS} == before


def test_a_copied_folder_neither_runs_nor_removes_the_original(fleet):
    before = fleet.status("production"), fleet.lab.pids(HOSTS["production"])
    shutil.copytree(fleet.root / "clusters/production", fleet.root / "clusters/copy")
    fleet.write("clusters/copy/group_vars/all.yml", {"slipway_cluster_name": "production"})
    removal = {"lifecycle": "decommission-requested", "decommission_unrecorded_until": "2999-01-01"}
    try:
        for record in ({"lifecycle": "requested"}, removal):
            fleet.write("clusters/copy/cluster.yml", {"environment": "production", "channel": "stable", **record})
            fleet.lab.fail("fleet", saying="These clusters have problems: copy.", **fleet.variables)
            assert "The cluster production" in fleet.status("copy")["problems"][-1]["title"]
    finally:
        shutil.rmtree(fleet.root / "clusters/copy")
    assert (fleet.status("production"), fleet.lab.pids(HOSTS["production"])) == before


def test_an_addon_reaches_test_and_then_production(fleet):
    commit = fleet.commit(greeting="default")
    fleet.play()
    for name in HOSTS:
        assert "greeting" in fleet.names(name, "configmaps")
        assert fleet.status(name)["current_version"]["commit"] == commit
    tested, begun = fleet.status("test")["succeeded_at"], fleet.status("production")["started_at"]
    assert datetime.fromisoformat(tested) <= datetime.fromisoformat(begun)


def test_a_broken_commit_fails_in_test_and_never_reaches_production(fleet):
    before = fleet.status("production")
    commit = fleet.commit(greeting="default", stray="no-such-namespace")
    for state in ("failed", "backing-off"):
        fleet.lab.fail("fleet", saying="These clusters have problems: test.", **fleet.variables)
        assert fleet.states() == {"test": state, "production": "held"}
    status = fleet.status("test")
    (problem,) = status["problems"]
    assert "no-such-namespace" in problem["title"] and "no-such-namespace" in Path(problem["report"]).read_text()
    assert status["next_version"]["commit"] == commit != status["current_version"]["commit"]
    assert fleet.status("production") == before


def test_a_request_removes_one_cluster_and_leaves_the_other_alone(fleet):
    before = fleet.status("production"), fleet.lab.pids(HOSTS["production"])
    fleet.request("test", "decommission-requested")
    fleet.play()
    assert fleet.status("test")["lifecycle"] == "decommissioned"
    assert fleet.states()["production"] == "held"
    assert_as_portrayed(fleet.lab, {HOSTS["test"]: fleet.bare[HOSTS["test"]]})
    assert (fleet.status("production"), fleet.lab.pids(HOSTS["production"])) == before
    assert "greeting" in fleet.names("production", "configmaps")
    assert not fleet.play().changed
