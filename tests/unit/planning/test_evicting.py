"""Which hosts a reboot means, and the look at the pods that comes before any eviction."""

import pytest
from unit.planning.sites import (
    EVERYONE,
    SERVERS,
    deployed,
    having,
    on_controller,
    refusal,
)


@pytest.mark.parametrize("given", [{}, {"nodes": ""}, {"nodes": []}, {"nodes": " , "}])
def test_a_reboot_of_nobody_is_refused(given):
    assert "slipway_nodes" in refusal(deployed(), "reboot", **given)
    assert "slipway_nodes" in refusal(deployed(), "reboot", limit=["w1"], **given)


def test_all_is_every_host_within_the_limit():
    assert having(deployed().plan("reboot", nodes="all"), "reboot") == EVERYONE
    assert having(deployed().plan("reboot", nodes="all", limit=["w1"]), "reboot") == ["w1"]
    assert "names w9" in refusal(deployed(), "reboot", nodes="all,w9")


def test_a_host_that_is_named_all_is_given_by_its_address():
    site = deployed().add("w3", "worker", node_name="all").run()
    assert "every host or only w3" in refusal(site, "reboot", nodes="all")
    assert having(site.plan("reboot", nodes=site.address("w3")), "reboot") == ["w3"]


@pytest.mark.parametrize(
    ("operation", "variables", "nodes"),
    [
        ("reboot", {"nodes": "all"}, EVERYONE),
        ("delete", {"nodes": "w1", "drain": False}, ["w1"]),
        ("site", {"kubernetes_version": "1.36.99"}, EVERYONE),
    ],
)
@pytest.mark.parametrize("force", [False, True])
def test_all_nodes_of_a_run_are_looked_at_first(operation, variables, nodes, force):
    plan = deployed().plan(operation, drain_force=force, **variables)
    assert plan.cluster_steps["evictions"].arguments == {"nodes": nodes, "with_ca": False, "force": force}
    drain = plan.cluster_steps.get("drain") or plan.host_steps["w1"]["drain"]
    assert drain.arguments.get("force", False) == force


def test_a_run_that_evicts_nothing_asks_nothing():
    for plan in (deployed().plan(), deployed().plan("reboot", nodes="all", drain=False)):
        assert "evictions" not in plan.cluster_steps


def test_without_an_api_the_first_turn_looks_at_all_nodes():
    site = deployed()
    for name in SERVERS:
        site.stop(name, "kube-apiserver")
    plan = site.plan(containerd_version="2.3.99")
    assert having(plan, "evictions") == plan.turns[:1]
    assert plan.host_steps[plan.turns[0]]["evictions"].arguments["nodes"] == EVERYONE


@pytest.mark.parametrize(("variables", "looks"), [({}, True), ({"restart_pods": False}, False)])
def test_a_rotation_looks_before_it_begins(variables, looks):
    plan = on_controller(deployed(), stage="trust").plan("rotate_ca", confirm="slipway", **variables)
    assert ("evictions" in plan.cluster_steps) == looks
