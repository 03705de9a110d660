import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.partial_runs import TAGS, left_out
from benchkit.surveys import Site
from unit.planning.sites import EVERYONE, SERVERS, deployed, having, on_controller, order, refusal, restarts

NEW = {"kubernetes_version": "1.34.3"}
FLAGS = {"kubelet_args": {"v": 2}, "apiserver_args": {"event-ttl": "2h"}, "coredns_args": {"quiet": True}}


def only(site, *tags):
    return on_controller(site, left_out=left_out(tags, (), ()))


def skipping(site, *tags):
    return on_controller(site, left_out=left_out(["all"], tags, ()))


def test_a_tag_of_the_users_own_means_all_even_if_it_is_a_phases_name():
    assert left_out(["etcd"], [], {"etcd"}) == left_out(["k8s", "dns"], [], {"k8s"}) == set()
    assert left_out(["etcd", "dns"], ["dns"], {"k8s"}) == set(TAGS) - {"etcd"}


def test_a_phase_runs_alone_and_the_rest_is_named():
    plan = only(deployed(), "dns").plan(**FLAGS)
    assert restarts(plan) == {host: {"coredns"} for host in SERVERS}
    assert plan.advice == [
        "Left pending by the tags: control_plane on cp1, cp2, cp3.",
        "Left pending by the tags: nodes on cp1, cp2, cp3, w1, w2.",
        "Not compared, because of the tags: nodes, addons.",
    ]
    assert order(plan)[0] == "lease"


def test_nodes_that_change_under_a_tag_still_have_a_canary_and_a_proof():
    plan = only(deployed(), "nodes").plan(**FLAGS)
    assert (plan.canaries, plan.helpers["proof"], having(plan, "control_plane")) == (["w1"], EVERYONE, [])


def test_a_first_deploy_can_do_without_its_addons():
    whole, part = order(Site.of(3, 2).plan()), order(skipping(Site.of(3, 2), "addons").plan())
    assert part == [step for step in whole if step != "addons"] != whole


def test_the_beginning_of_a_first_deploy_asks_no_api_and_proves_nothing():
    steps = order(only(Site.of(3, 2), "prepare", "etcd").plan())
    assert steps[-3:] == ["etcd", "etcd", "release"]


@pytest.mark.parametrize("tag", ["etcd", "nodes", "dns", "addons"])
def test_on_bare_hosts_a_later_phase_is_refused_with_those_that_it_needs(tag):
    problem = refusal(only(Site.of(3, 2), tag))
    assert problem.startswith(f"{tag} cannot run alone") and "Run these phases too: prepare" in problem


def test_kubelets_never_overtake_the_control_plane_in_an_upgrade():
    site = deployed(kubernetes_version="1.33.4")
    assert "backup,control_plane" in refusal(only(site, "prepare", "turns"), **NEW)
    assert having(only(site, "prepare", "backup", "control_plane").plan(**NEW), "drain") == []


def test_nodes_are_not_pointed_at_a_balancer_that_has_yet_to_change():
    site = Site.of(3, 2).add("lb1", "loadbalance").run()
    assert "loadbalance" in refusal(only(site, "nodes"), loadbalancer_port=9443)


def test_a_new_worker_holds_up_only_the_steps_that_are_about_it():
    site = deployed().add("w3", "worker")
    assert "dns" in order(only(site, "dns").plan())
    assert "w3" in refusal(only(site, "nodes"))


def test_a_node_whose_kubelet_is_left_out_is_not_proved():
    assert "proof" not in order(only(deployed().add("w3", "worker"), "prepare").plan())


def test_no_other_operation_runs_in_part():
    assert "delete is safe only as a whole" in refusal(skipping(deployed(), "drain"), "delete", nodes="w1")


@pytest.mark.parametrize("tag", ["posthooks", "dns", "verify"])
def test_an_upgrade_keeps_its_canary_and_its_proof_whatever_comes_after(tag):
    plan = skipping(deployed(kubernetes_version="1.33.4"), tag, "posthooks").plan(**NEW, coredns_args={"quiet": True})
    assert (plan.canaries, plan.helpers["proof"]) == (["cp1"], EVERYONE)


def test_a_balancer_does_not_move_without_its_nodes():
    site = only(Site.of(3, 2).add("lb1", "loadbalance").run(), "prepare", "loadbalance", "control_plane")
    assert "cannot run without nodes: the API's endpoint changes" in refusal(site, loadbalancer_port=9443)


def test_the_near_nodes_are_brought_into_service_without_the_far_ones():
    plan = only(deployed().add("w3", "worker").add("shop", "yurt_edge"), "prepare", "nodes").plan()
    assert [task.phase for task in plan.tasks if task.steps[0].name == "nodes"] == ["nodes"]
    assert plan.helpers["proof"] == ["w3"]


def test_a_first_deploy_can_leave_out_what_comes_last():
    assert "proof" in order(skipping(Site.of(3, 2), "posthooks").plan())
    assert "Run these phases too: dns." in refusal(skipping(Site.of(3, 2), "dns"))
