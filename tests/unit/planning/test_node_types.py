"""The roles, each as the plan of a play with some hosts."""

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.plan import Refusal
from benchkit.surveys import Site
from unit.planning.sites import EVERYONE, SERVERS, deployed, having, on_controller, order


def play(site, role, hosts, is_batch=False, **variables):
    return on_controller(site, in_play=tuple(hosts), is_batch=is_batch).plan(role, limit=hosts, **variables)


def test_a_worker_joins_alone_and_is_proved():
    plan = play(deployed().add("w3", "worker").add("w4", "worker"), "worker", ["w3"], is_batch=True)
    assert (list(plan.host_steps), plan.helpers["proof"], "addons" in order(plan)) == (["w3"], ["w3"], False)
    assert {host for task in plan.tasks for host in task.work} == {"w3"}
    assert [task.delegate for task in plan.tasks if task.steps[0].name == "lease"] == SERVERS


def test_workers_are_upgraded_in_turn_and_never_ahead_of_the_control_plane():
    site, new = deployed(kubernetes_version="1.33.4"), {"kubernetes_version": "1.34.3"}
    with pytest.raises(Refusal, match="Nothing was changed"):
        play(site, "worker", ["w1", "w2"], **new)
    site.apply(play(site, "control_plane", SERVERS, **new))
    assert having(play(site, "worker", ["w1", "w2"], **new), "drain") == ["w1", "w2"]


def test_the_control_plane_leaves_bare_workers_to_their_own_role():
    assert list(play(Site.of(3, 2), "control_plane", EVERYONE).host_steps) == SERVERS


def test_a_new_member_has_the_nodes_point_at_it():
    plan = play(deployed().add("cp4", "control_plane"), "control_plane", [*EVERYONE, "cp4"])
    assert having(plan, "local_proxy") == [*SERVERS, "cp4", "w1", "w2"]


@pytest.mark.parametrize(
    ("role", "hosts", "is_batch", "words"),
    [
        (
            "worker",
            ["cp1", "w1"],
            False,
            "cp1: in the play of the role worker, but not in the inventory's group worker",
        ),
        ("worker", ["web"], False, "web: in the play of the role worker"),
        ("edge", ["w1"], False, "group yurt_edge or yurt_cloud"),
        ("loadbalance", SERVERS, False, "cp1, cp2, cp3: in the play of the role loadbalance"),
        ("etcd", ["cp1", "cp2"], False, "cp3: not in the play of the role etcd, but etcd hosts change together"),
        ("control_plane", ["cp1"], True, "has `serial`"),
    ],
)
def test_a_play_with_the_wrong_hosts_is_refused(role, hosts, is_batch, words):
    with pytest.raises(Refusal, match=words):
        play(deployed(), role, hosts, is_batch)


def test_a_play_that_lacks_the_hosts_that_a_new_member_changes_is_refused():
    with pytest.raises(Refusal, match=r"w1, w2: not in the play .* a new member changes them too"):
        play(deployed().add("cp4", "control_plane"), "control_plane", [*SERVERS, "cp4"])
    with pytest.raises(Refusal, match="cp1: not in the play"):
        play(Site.of(1, 0).add("e1", "etcd"), "etcd", ["e1"])


def test_a_balancer_does_not_move_without_its_nodes():
    site = Site.of(3, 2).add("lb1", "loadbalance").run()
    assert list(play(site, "loadbalance", ["lb1"], haproxy_args=["-n", "500"]).host_steps) == ["lb1"]
    with pytest.raises(Refusal, match=r"cp1, cp2, cp3, w1, w2: not in the play .* endpoint changes"):
        play(site, "loadbalance", ["lb1"], loadbalancer_port=9443)
