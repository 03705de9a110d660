import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.steps import BINARIES
from benchkit.surveys import Site
from unit.planning.sites import EVERYONE, SERVERS, after_turns, order, taking, tasks_of

SHOPS = ["shop1", "shop2"]


def with_shops(**variables):
    return Site.of(3, 2, **variables).add("shop1", "yurt_edge").add("shop2", "yurt_edge")


def test_no_task_of_the_others_waits_for_an_edge_host_that_needs_programs():
    plan = with_shops().plan()
    assert tasks_of(plan, "binaries") == [SERVERS, ["w1", "w2"], SHOPS]
    assert tasks_of(plan, "worker") == [EVERYONE, SHOPS]
    assert [task.steps[0].given["far"] for task in plan.tasks if task.steps[0].name == "nodes"] == [False, True]


def test_each_goes_from_its_programs_to_its_kubelet_at_its_own_pace():
    (task,) = (task for task in with_shops().plan().tasks if "binaries" in task.work.get("shop1", ()))
    assert task.work["shop1"][-3:] == ["worker", "renewal", "network_policy"]


def test_they_get_this_runs_keys_and_a_token_that_is_still_there_when_they_join():
    plan = with_shops().plan()
    assert set(SHOPS) <= set(taking(plan, "credentials"))
    assert plan.cluster_steps["bootstrap_token"].arguments["ttl_unrenewed"] >= 4 * 3600


@pytest.mark.parametrize(("mode", "is_last"), [("binary", False), ("pod", True)])
def test_dns_is_published_once_before_them_or_in_pods_after_them(mode, is_last):
    steps = order(with_shops(dns_mode=mode).plan())
    assert (steps.count("dns"), steps.index("dns") > steps.index("yurthub")) == (1, is_last)


def test_the_lease_outlasts_transfers_that_come_one_after_another():
    assert with_shops().plan().cluster_steps["lease"].arguments["seconds"] > 2 * BINARIES.seconds


def test_an_edge_host_that_needs_no_program_stays_with_the_others():
    plan = with_shops().run().plan(kubelet_args={"v": 2})
    assert not plan.far
    assert (plan.canaries, "shop1" in after_turns(plan)) == (["w1"], True)
