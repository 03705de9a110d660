import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.deadlines import LONGER_TASK_SECONDS
from benchkit.surveys import Site
from unit.planning.sites import EVERYONE


def with_shops(**variables):
    return Site.of(3, 2, **variables).add("shop1", "yurt_edge").add("shop2", "yurt_edge")


def awaited(plan, step):
    return sorted(plan.cluster_steps[step].arguments["nodes"])


def test_no_play_of_the_others_waits_for_an_edge_host_that_needs_programs():
    plan = with_shops().plan()
    assert plan.plays["far"] == awaited(plan, "far_nodes") == ["shop1", "shop2"]
    assert plan.plays["prepare"] == plan.plays["nodes"] == awaited(plan, "nodes") == EVERYONE


def test_they_get_this_runs_keys_and_a_token_that_is_still_there_when_they_join():
    plan = with_shops().plan()
    assert {"shop1", "shop2"} <= set(plan.plays["keys"])
    assert plan.cluster_steps["nodes"].arguments["drop_tokens"] is False
    assert "drop_tokens" not in plan.cluster_steps["far_nodes"].arguments
    assert plan.cluster_steps["bootstrap_token"].arguments["ttl"] > 3600


@pytest.mark.parametrize(("mode", "step"), [("binary", "dns"), ("pod", "pod_dns")])
def test_dns_is_published_once_before_them_or_in_pods_after_them(mode, step):
    assert {"dns", "pod_dns"} & with_shops(dns_mode=mode).plan().cluster_steps.keys() == {step}


def test_the_lease_outlasts_transfers_that_come_one_after_another():
    assert with_shops().plan().cluster_steps["lease"].arguments["seconds"] > 2 * LONGER_TASK_SECONDS["binaries"]


def test_an_edge_host_that_needs_no_program_stays_with_the_others():
    plan = with_shops().run().plan(kubelet_args={"v": 2})
    assert "far" not in plan.plays
    assert (plan.plays["canary"], "shop1" in plan.plays["rest"]) == (["w1"], True)
