"""Which nodes are proved, from where, and which one goes first."""

import pytest
from benchkit.surveys import Site, link
from unit.planning.sites import (
    EVERYONE,
    SERVERS,
    after_turns,
    changing,
    deployed,
    on_controller,
    tasks_of,
)

FLAG = {"kubelet_args": {"v": 4}}


def proved(plan):
    return plan.helpers.get("proof", [])


def node(plan, host):
    return plan.cluster_steps["proof"].arguments["nodes"][host]


def test_new_nodes_are_proved_together():
    plan = Site.of().plan()
    assert (proved(plan), plan.helpers["proof_witnesses"], plan.canaries or None) == (EVERYONE, SERVERS, None)


@pytest.mark.parametrize("change", [{}, {"apiserver_args": {"v": 2}}, {"node_labels": {"zone": "a"}}])
def test_a_node_that_does_not_change_is_not_proved(change):
    assert "proof" not in deployed().plan(**change).cluster_steps


def test_check_mode_makes_no_pod():
    plan = on_controller(deployed(), check_mode=True).plan(**FLAG)
    assert (proved(plan), changing(plan, "nodes")) == ([], EVERYONE)


def test_a_node_that_joins_is_reached_from_nodes_outside_the_limit():
    plan = deployed().add("w3", "worker").plan(limit=["w3"])
    assert (proved(plan), plan.helpers["proof_witnesses"]) == (["w3"], SERVERS)


def test_a_node_that_an_earlier_run_left_unproved_is_proved_but_holds_up_no_removal():
    site = deployed()
    site.change("w2", unproved=True)
    assert (proved(site.plan()), site.plan().host_steps) == (["w2"], {})
    assert proved(site.plan("delete", nodes="w1")) == []


def test_other_network_manifests_are_awaited_and_proved_on_every_node():
    site = on_controller(deployed(network="flannel"), network_digest="new")
    plan = site.plan()
    assert (proved(plan), plan.cluster_steps["network_objects"].arguments["wait"]) == (EVERYONE, True)
    for host in EVERYONE:
        site.change(host, proved_network="new")
    assert (proved(site.plan()), site.plan().cluster_steps["network_objects"].arguments["wait"]) == ([], False)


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
    assert (changing(plan, "nodes"), plan.turns, plan.canaries) == ([], ["w1"], ["w1"])
    assert (after_turns(plan), proved(plan)) == ([*SERVERS, "w2"], EVERYONE)


def test_a_change_to_one_node_needs_no_canary():
    plan = deployed().add("w1", **FLAG).plan()
    assert (changing(plan, "nodes"), plan.canaries or None, proved(plan)) == (["w1"], None, ["w1"])


def test_each_kind_of_change_has_its_canary():
    site = deployed(1, 3).add("w1", kube_proxy_args={"v": 2}).add("w2", **FLAG).add("w3", **FLAG)
    assert (site.plan().canaries, after_turns(site.plan())) == (["w1", "w2"], ["w3"])


@pytest.mark.parametrize("is_down", [False, True])
def test_a_canary_that_failed_goes_first_again_but_vouches_for_no_change_that_it_does_not_get(is_down):
    site = deployed()
    site.apply(site.plan(**FLAG), only=["w2"])
    site.change("w2", unproved=True)
    if is_down:
        site.stop("w2", "kube-proxy")
    plan = site.plan(**FLAG)
    assert (plan.turns, changing(plan, "nodes"), tasks_of(plan, "canary_end")[::2]) == (
        ["w2", "w1"],
        ["w2"] * is_down,
        [["w2"], ["w1"]],
    )
    assert site.plan(limit=[*SERVERS, "w1"], **FLAG).canaries == ["w1"]


def test_a_repair_does_not_wait_for_the_canary():
    site = deployed()
    site.stop("w1", "kube-proxy")
    plan = site.plan(**FLAG)
    assert (plan.canaries, changing(plan, "nodes")) == (["w2"], ["w1"])


def test_nodes_that_were_never_proved_or_whose_endpoint_moves_change_together():
    site = deployed()
    assert changing(site.plan(api_endpoint="api.example.test"), "nodes") == EVERYONE
    for host in EVERYONE:
        site.change(host, unproved=True)
    assert (changing(site.plan(**FLAG), "nodes"), site.plan(**FLAG).canaries or None) == (EVERYONE, None)


def test_a_canary_does_not_ask_a_dns_that_is_about_to_be_repaired():
    site = deployed(1, 2)
    site.stop("cp1", "coredns")
    assert site.plan(**FLAG).host_steps["w1"]["canary"].arguments["dns_is_down"]


@pytest.mark.parametrize(("operation", "change"), [("site", {"kubernetes_version": "1.36.99"}), ("reboot", {})])
def test_the_first_turn_is_the_canarys_whatever_the_batch_size(operation, change):
    plan = deployed(1, 4).plan(
        operation, limit=["w1", "w2", "w3"] if operation == "reboot" else None, nodes="all", batch_size=9, **change
    )
    assert plan.canaries == plan.turns[:1]
    assert (tasks_of(plan, "drain"), after_turns(plan)) == ([plan.turns[:1], plan.turns[1:]], [])
