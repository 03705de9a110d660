"""One mistake in the inventory or on the command line destroys nothing."""

from dataclasses import replace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.ledger import Entry
from benchkit.surveys import machine
from unit.planning.sites import (
    arguments,
    deployed,
    having,
    on_controller,
    refusal,
    rolled,
)


def stale(name="gone", at="w1", group="worker"):
    """An entry that leads to another host's machine."""
    site = deployed().add(name, group)
    site.surveys[name] = site.surveys[at]
    return site


@pytest.mark.parametrize("operation", ["site", "delete", "cleanup"])
@pytest.mark.parametrize(("at", "group"), [("w1", "worker"), ("cp2", "control_plane"), ("cp2", "worker")])
@pytest.mark.parametrize("is_listed", [True, False])
def test_a_machine_under_another_name_is_refused(operation, at, group, is_listed):
    site = stale(at=at, group=group)
    if not is_listed:
        site.unlist(at)
    problem = refusal(site, operation, nodes="gone", confirm="slipway")
    assert problem.startswith(f"gone: the machine says that it is {at}, not gone.")


def test_a_dead_entry_is_deleted_without_touching_what_now_lives_at_its_address():
    site = stale()
    site.nodes["gone"] = site.address("w1")
    assert "take gone out of the inventory and run `delete` for gone again" in refusal(site, "delete", nodes="gone")
    site.unlist("gone")
    plan = site.plan("delete", nodes="gone")
    assert (plan.host_steps, plan.cluster_steps["delete_nodes"].arguments["nodes"]) == ({}, ["gone"])
    assert "may mean any of gone, w1" in refusal(site, "delete", nodes=site.address("w1"))


def test_a_dead_entry_takes_no_etcd_member_with_it_that_has_inherited_its_address():
    site = deployed().add("gone", "etcd")
    site.unreachable.add("gone")
    site.host_variables["gone"]["address"] = site.address("cp2")
    assert "cp2 has its node name or address" in refusal(site, "delete", nodes="gone")


@pytest.mark.parametrize("fate", ["bare", "silent", "clone"])
def test_a_stale_entry_drains_no_live_node_of_its_name(fate):
    site = deployed()
    if fate != "clone":
        site.wipe("w1")
    site.change("w1", facts=machine(77))
    if fate == "silent":
        site.unreachable.add("w1")
        site.host_variables["w1"]["address"] = site.address("w1")
    assert "the Node w1 is Ready at 198.18.0.4" in refusal(site, "delete", nodes="w1")


@pytest.mark.parametrize("operation", ["site", "join"])
def test_a_live_nodes_name_is_not_given_to_another_machine(operation):
    site = deployed()
    site.wipe("w1")
    site.change("w1", facts=machine(77))
    assert "the Node w1 is Ready at 198.18.0.4" in refusal(site, operation, nodes="w1")


def test_every_wipe_tells_the_machine_whom_it_means():
    site = deployed()
    meant = {"cluster_id": "cluster-1", "node_name": "cp1"}.items()
    restore = on_controller(site, backup=site.backup()).plan("restore", confirm="slipway", backup_file="x")
    for step in ("restore_unpack", "restore_swap", "restore_finish"):
        assert meant <= arguments(restore, "cp1", step).items()
    for plan in (site.plan("delete", nodes="cp1"), site.plan("cleanup", confirm="slipway")):
        for step in ("remove_services", "remove_etcd", "clean"):
            assert meant <= arguments(plan, "cp1", step).items()
    assert arguments(site.add("w3", "worker").plan(clean_failed_hosts=True), "w3", "undo")["node_name"] == "w3"


def with_own_etcd(site, name):
    host = site.surveys[name].host
    site.change(name, has_state=True, host=replace(host, ledger={**host.ledger, "etcd": Entry("etcd")}))
    return site


@pytest.mark.parametrize("operation", ["delete", "cleanup"])
def test_an_etcd_of_the_operators_own_playbook_is_not_wiped(operation):
    options = {"nodes": "w1", "confirm": "slipway"}
    assert "an etcd that is not the cluster's own" in refusal(with_own_etcd(deployed(), "w1"), operation, **options)
    site = deployed()
    site.wipe("w1")
    assert "w1" not in having(with_own_etcd(site, "w1").plan(operation, **options), "clean")


@pytest.mark.parametrize("has_moved", [True, False])
def test_a_changed_address_is_refused_for_that_reason_alone(has_moved):
    site = deployed().add("cp2", address="198.18.0.77")
    if has_moved:
        site.change("cp2", facts=machine(77))
    problem = refusal(site)
    assert problem.startswith("cp2: slipway_address cannot change from 198.18.0.2 to 198.18.0.77")
    assert ("Set it to 198.18.0.2" in problem, "restore" in problem) == (not has_moved, False)


def test_a_host_that_has_moved_is_deleted_at_its_old_address():
    site = deployed()
    site.change("cp2", facts=machine(77), boot_id="this boot")
    site.change("cp1", nodes={"cp2": {"address": "198.18.0.2", "ready": True, "boot_id": "this boot"}})
    site.stop("cp2", "etcd")
    assert "`delete` the host, and add it again" in refusal(site)
    plan = site.add("cp2", address="198.18.0.77").plan("delete", nodes="cp2")
    assert plan.cluster_steps["etcd_leave"].arguments["remove"] == ["198.18.0.2"]
    site.change("cp1", nodes=None)
    assert rolled(site.apply(plan).plan(), "etcd_join") == ["cp2"]
