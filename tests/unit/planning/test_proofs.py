"""Which nodes are proved, from where, and which one goes first."""

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.outline import outline
from benchkit.surveys import Site, link
from unit.planning.sites import EVERYONE, SERVERS, deployed, on_controller

FLAG = {"kubelet_args": {"v": 4}}


def proved(plan):
    return plan.plays.get("proof", [])


def node(plan, host):
    return plan.cluster_steps["proof"].arguments["nodes"][host]


def test_new_nodes_are_proved_together():
    plan = Site.of().plan()
    assert (proved(plan), plan.plays["proof_witnesses"], plan.plays.get("canary")) == (EVERYONE, SERVERS, None)


@pytest.mark.parametrize("change", [{}, {"apiserver_args": {"v": 2}}, {"node_labels": {"zone": "a"}}])
def test_a_node_that_does_not_change_is_not_proved(change):
    assert "proof" not in deployed().plan(**change).cluster_steps


def test_check_mode_makes_no_pod():
    plan = on_controller(deployed(), check_mode=True).plan(**FLAG)
    assert (proved(plan), plan.plays["nodes"]) == ([], EVERYONE)


def test_a_node_that_joins_is_reached_from_nodes_outside_the_limit():
    plan = deployed().add("w3", "worker").plan(limit=["w3"])
    assert (proved(plan), plan.plays["proof_witnesses"]) == (["w3"], SERVERS)


def test_a_node_that_an_earlier_run_left_unproved_is_proved_but_holds_up_no_removal():
    site = deployed()
    site.change("w2", unproved=True)
    assert (proved(site.plan()), site.plan().host_steps) == (["w2"], {})
    assert proved(site.plan("delete", nodes="w1")) == []


def test_a_cluster_that_gains_a_network_is_proved():
    assert proved(deployed(network="none").plan(network="flannel")) == EVERYONE


def test_a_lone_node_is_not_called():
    assert node(Site.of(1, 0).plan(), "cp1")["why_unreached"] == "no other node is in this run"


def test_an_edge_node_is_called_only_from_its_own_network():
    site = deployed().add("near", "yurt_edge").add("far", "yurt_edge")
    site.change_facts("far", addresses=[link("192.0.2.7", 24)], routes=[], has_dummy_links=False)
    plan = site.plan()
    assert (node(plan, "near")["why_unreached"], node(plan, "near")["why_no_service"]) == ("", "")
    assert node(plan, "far")["why_unreached"] == node(plan, "far")["why_no_service"]
    assert "another network" in node(plan, "far")["why_unreached"]


def test_one_worker_gets_a_change_before_the_rest():
    plan = deployed().plan(**FLAG)
    assert plan.plays["nodes"] == plan.plays["turns"] == plan.plays["canary"] == ["w1"]
    assert plan.plays["rest"] == [*SERVERS, "w2"]
    assert proved(plan) == EVERYONE


def test_a_canary_that_failed_stays_the_canary():
    site = deployed()
    site.apply(site.plan(**FLAG), only=["w2"])
    site.change("w2", unproved=True)
    plan = site.plan(**FLAG)
    assert (plan.plays["canary"], plan.plays["nodes"]) == (["w2"], [])
    assert site.plan(limit=[*SERVERS, "w1"], **FLAG).plays["canary"] == ["w1"]


def test_a_repair_does_not_wait_for_the_canary():
    site = deployed()
    site.stop("w1", "kube-proxy")
    plan = site.plan(**FLAG)
    assert (plan.plays["canary"], plan.plays["nodes"]) == (["w2"], ["w1", "w2"])


@pytest.mark.parametrize(("operation", "change"), [("site", {"kubernetes_version": "1.34.4"}), ("reboot", {})])
def test_the_first_turn_is_the_canarys_whatever_the_batch_size(operation, change):
    plan = deployed(1, 4).plan(
        operation, limit=["w1", "w2", "w3"] if operation == "reboot" else None, batch_size=9, **change
    )
    assert plan.plays["canary"] == plan.plays["turns"][:1]
    assert (plan.batches, plan.plays["rest"]) == ([1, 9], [])


@pytest.mark.parametrize("operation", ["reboot", "delete"])
def test_the_plan_names_the_local_data_that_a_drain_deletes(operation):
    site = deployed()
    for host in ("w1", "w2"):
        site.change(host, local_data=[f"shop/{host}-0: cache"])
    text = outline(site.plan(operation, nodes="w1"), complete=False)
    assert ("w1: its drain deletes these pods' emptyDir volumes: shop/w1-0: cache" in text, "w2-0" in text) == (
        True,
        False,
    )
