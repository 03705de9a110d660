"""Two clusters of one host each, test and production, follow a git channel."""

import shutil
from datetime import datetime
from pathlib import Path

import pytest
from harness.fleets import Fleet
from harness.inspection import assert_as_portrayed, portrait, secrets_in

LAB_OPTIONS = ("--control-plane", "1", "--workers", "0", "--spare", "1")
HOSTS = {"test": "cp1", "production": "spare1"}


@pytest.fixture(scope="module")
def bare(lab):
    return {HOSTS["test"]: portrait(lab, HOSTS["test"])}


@pytest.fixture(scope="module")
def fleet(lab, bare, tmp_path_factory):
    fleet = Fleet(lab, tmp_path_factory.mktemp("fleet"))
    for name, host in HOSTS.items():
        fleet.add(name, host, environment=name)
    commit(fleet, greeting="default")
    return fleet


def commit(fleet, **addons):
    """The channel with just these addons, each a ConfigMap in the namespace given."""
    for name, namespace in addons.items():
        metadata = {"name": name, "namespace": namespace}
        fleet.write(f"channel/{name}.yml", {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
    return fleet.commit(*(f"{name}.yml" for name in addons))


def assert_test_went_first(fleet):
    tested, begun = fleet.status("test")["succeeded_at"], fleet.status("production")["started_at"]
    assert datetime.fromisoformat(tested) <= datetime.fromisoformat(begun)


def test_a_pass_creates_both(fleet):
    assert "1 held" in fleet.play("--check").text
    assert not (fleet.root / "status").exists()
    assert not secrets_in(fleet.play().output)
    for name, host in HOSTS.items():
        assert fleet.status(name)["lifecycle"] == "ready"
        assert fleet.names(name, "nodes") == {host}
        assert "greeting" in fleet.names(name, "configmaps")
        assert fleet.knowledge(name)["health"] == "healthy"
    assert_test_went_first(fleet)


def test_a_second_pass_does_nothing(fleet):
    before = {name: fleet.status(name) for name in HOSTS}
    assert not fleet.play().changed
    assert fleet.states() == dict.fromkeys(HOSTS, "up-to-date")
    assert {name: fleet.status(name) for name in HOSTS} == before


@pytest.mark.full
def test_a_copied_folder_neither_runs_nor_removes_the_original(fleet):
    before = fleet.status("production"), fleet.lab.pids(HOSTS["production"])
    shutil.copytree(fleet.root / "clusters/production", fleet.root / "clusters/copy")
    fleet.write("clusters/copy/group_vars/all.yml", {"slipway_cluster_name": "production"})
    removal = {"lifecycle": "decommission-requested", "decommission_unrecorded_until": "2999-01-01"}
    try:
        for record in ({"lifecycle": "requested"}, removal):
            fleet.request("copy", environment="production", channel="stable", **record)
            fleet.fail("copy")
            assert "The cluster production" in fleet.status("copy")["problems"][-1]["title"]
    finally:
        shutil.rmtree(fleet.root / "clusters/copy")
    assert (fleet.status("production"), fleet.lab.pids(HOSTS["production"])) == before


@pytest.mark.full
def test_an_addon_reaches_test_and_then_production(fleet):
    version = commit(fleet, greeting="default", farewell="default")
    fleet.play()
    for name in HOSTS:
        assert "farewell" in fleet.names(name, "configmaps")
        assert fleet.status(name)["current_version"]["commit"] == version
    assert_test_went_first(fleet)


@pytest.mark.full
def test_maintenance_and_a_rotation_get_what_they_need(fleet):
    fleet.write("patch.yml", [{"name": "Patch", "ansible.builtin.copy": {"content": "yes", "dest": "/run/patched"}}])
    fleet.play(fleet_operation="maintain", fleet_only="test", maintain_tasks=str(fleet.root / "patch.yml"))
    assert [fleet.lab.ssh(host, "cat /run/patched", check=False) for host in HOSTS.values()] == ["yes", ""]
    before = fleet.lab.ssh(HOSTS["test"], "cat /etc/kubernetes/pki/ca.crt")
    fleet.play(fleet_operation="rotate_ca", fleet_only="test")
    assert fleet.lab.ssh(HOSTS["test"], "cat /etc/kubernetes/pki/ca.crt") != before
    assert fleet.names("test", "nodes") == {HOSTS["test"]} and fleet.knowledge("test")["health"] == "healthy"


def test_a_broken_commit_fails_in_test_and_never_reaches_production(fleet):
    before = fleet.status("production")
    version = commit(fleet, greeting="default", stray="no-such-namespace")
    for state in ("failed", "backing-off"):
        fleet.fail("test")
        assert fleet.states() == {"test": state, "production": "held"}
        assert "no-such-namespace" in fleet.entries()["test"]["reason"]
    status = fleet.status("test")
    (problem,) = status["problems"]
    assert "no-such-namespace" in problem["title"] and "no-such-namespace" in Path(problem["report"]).read_text()
    assert status["next_version"]["commit"] == version != status["current_version"]["commit"]
    assert fleet.status("production") == before


def test_a_request_removes_one_cluster_and_leaves_the_other_alone(fleet, bare):
    before = fleet.status("production"), fleet.lab.pids(HOSTS["production"])
    fleet.request("test", lifecycle="decommission-requested")
    fleet.play()
    assert fleet.status("test")["lifecycle"] == "decommissioned"
    assert fleet.states()["production"] == "held"
    assert not fleet.kubeconfig("test").exists()
    assert_as_portrayed(fleet.lab, bare)
    assert (fleet.status("production"), fleet.lab.pids(HOSTS["production"])) == before
    assert "greeting" in fleet.names("production", "configmaps")
    assert not fleet.play().changed
