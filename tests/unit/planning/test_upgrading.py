import pytest
from unit.planning.sites import (
    EVERYONE,
    SERVERS,
    arguments,
    changing,
    deployed,
    having,
    on_controller,
    order,
    refusal,
    restarts,
    rolled,
    started,
    taking,
    tasks_of,
    versions,
)

OLD, NEW = "1.33.4", "1.34.3"


def half_upgraded(*done):
    site = deployed(kubernetes_version=OLD)
    return site.apply(site.plan(kubernetes_version=NEW), only=done)


def test_an_upgrade_backs_up_and_takes_the_nodes_in_turn():
    site = deployed(kubernetes_version=OLD)
    plan = site.plan(kubernetes_version=f"v{NEW}")
    assert plan.host_steps["cp1"]["upgrade_backup"].arguments["versions"]["kubernetes"] == OLD
    assert (rolled(plan, "control_plane"), started(plan, "control_plane")) == (SERVERS, [])
    assert plan.turns == having(plan, "drain") == having(plan, "uncordon") == EVERYONE
    assert changing(plan, "nodes") == having(plan, "etcd") == []
    assert plan.host_steps["w1"]["worker"].halts
    assert arguments(plan, "w1", "worker")["await_ready"]
    assert site.apply(plan).plan().host_steps == {}
    assert versions(site, "kubelet") == dict.fromkeys(EVERYONE, NEW)


@pytest.mark.parametrize("operation", ["site", "reboot"])
def test_members_go_first_and_alone_whatever_the_batch_size(operation):
    site = deployed(kubernetes_version=OLD).add("a1", "worker").run()
    plan = site.plan(operation, kubernetes_version=NEW, nodes="all", batch_size="10")
    assert (plan.turns, tasks_of(plan, "drain")) == (
        [*SERVERS, "a1", "w1", "w2"],
        [["cp1"], ["cp2"], ["cp3"], ["a1", "w1", "w2"]],
    )


def test_nothing_is_drained_on_request_on_a_lone_node_or_at_the_edge():
    plan = deployed(kubernetes_version=OLD).plan(kubernetes_version=NEW, drain="no")
    assert (plan.turns, having(plan, "drain")) == (EVERYONE, [])
    plan = deployed(1, 0, kubernetes_version=OLD).plan(kubernetes_version=NEW)
    assert (plan.turns, having(plan, "drain")) == (["cp1"], [])
    plan = deployed(kubernetes_version=OLD).add("w1", "yurt_edge").run().plan(kubernetes_version=NEW)
    assert changing(plan, "turns") == having(plan, "drain") == [*SERVERS, "w2"]
    assert changing(plan, "edge") == ["w1"]


def test_a_node_that_is_out_of_service_does_not_wait_for_a_turn():
    site = deployed(kubernetes_version=OLD)
    site.stop("w1", "kubelet")
    plan = site.plan(kubernetes_version=NEW)
    assert (changing(plan, "nodes"), plan.turns) == (["w1"], [*SERVERS, "w2"])


def test_only_changes_that_disturb_pods_take_turns():
    assert taking(deployed().plan(containerd_version="2.3.5"), "runtime", "turns") == EVERYONE
    for change in ({"kubelet_args": {"v": 4}}, {"coredns_version": "1.15.0"}, {"etcd_version": "3.6.27"}):
        plan = deployed().plan(**change)
        assert restarts(plan)
        assert not [
            work for steps in plan.host_steps.values() for work in steps.values() if work.in_turn and work.restarts
        ]


def test_a_reboot_is_gated_by_the_other_members():
    plan = deployed().plan("reboot", nodes="cp2,w1")
    peers = arguments(plan, "cp2", "reboot")["peers"]["etcd"]
    assert (plan.turns, peers["needed"], len(peers["probes"])) == (["cp2", "w1"], 2, 2)
    assert "198.18.0.2" not in repr(peers)


@pytest.mark.parametrize("project", ["kubernetes", "etcd", "containerd", "runc", "cni_plugins", "coredns"])
@pytest.mark.parametrize("default", ["1.0.0", "9.0.0"])
def test_another_default_changes_no_running_version(project, default):
    assert on_controller(deployed(), held_versions={project: [default]}).plan().host_steps == {}


@pytest.mark.parametrize(
    ("project", "running", "wanted", "text"),
    [
        ("kubernetes", NEW, OLD, "runs 1.34.3 and cannot go back"),
        ("kubernetes", "1.34.10", "1.34.9", "cannot go back"),
        ("kubernetes", "1.32.9", NEW, "Go to 1.33 first"),
        ("etcd", "3.5.21", "3.5.16", "cannot go back"),
        ("etcd", "3.5.25", "3.6.5", "must first run 3.5.26 or later, and one runs 3.5.25"),
        ("etcd", "3.5.26", "3.7.0", "Go to 3.6 first"),
        ("containerd", "1.7.29", "1.6.30", "needs 1.7.0 or later"),
    ],
)
def test_a_change_of_version_that_is_refused(project, running, wanted, text):
    assert text in refusal(deployed(**{f"{project}_version": running}), **{f"{project}_version": wanted})


def test_etcd_reaches_its_next_minor_version_by_the_stepping_stone_on_every_member():
    site = deployed(etcd_version="3.5.21")
    site.apply(site.plan(etcd_version="3.5.26"), only=["cp1", "cp2"])
    assert "one runs 3.5.21" in refusal(site, etcd_version="3.6.5")
    plan = site.run(etcd_version="3.5.26").plan(etcd_version="3.6.5")
    assert having(plan, "upgrade_backup")
    assert (rolled(plan, "etcd"), started(plan, "etcd")) == (SERVERS, [])


def test_mixed_versions_and_none_named_ask_for_one():
    assert refusal(half_upgraded("cp1")).startswith(
        f"The cluster runs kubernetes {OLD}, {NEW}. Set slipway_kubernetes_"
    )


def test_an_interrupted_upgrade_resumes_without_a_second_backup():
    plan = half_upgraded("cp1").plan(kubernetes_version=NEW)
    assert (rolled(plan, "control_plane"), plan.turns) == (SERVERS[1:], EVERYONE[1:])
    assert not having(plan, "upgrade_backup")


def test_a_node_whose_turn_was_cut_short_takes_it_again():
    site = half_upgraded(*EVERYONE)
    site.change_entry("w2", "kubelet", settled=False, previous_version=OLD)
    assert having(site.plan(kubernetes_version=NEW), "uncordon") == ["w2"]


def test_backing_out_takes_the_kubelets_before_the_api_servers():
    site = half_upgraded(*SERVERS, "w1")
    plan = site.plan(kubernetes_version=OLD)
    assert changing(plan, "turns") == [*SERVERS, "w1"]
    steps = order(plan)
    first_server = steps.index("control_plane")
    assert "worker" not in steps[first_server:]
    assert steps.index("api_access") < steps.index("cluster_access") < steps.index("drain") < first_server
    assert versions(site.apply(plan), "kube-apiserver") == dict.fromkeys(SERVERS, OLD)


def test_a_half_done_upgrade_goes_back_only_to_where_it_began():
    assert "cannot go back" in refusal(half_upgraded("cp1"), kubernetes_version="1.33.3")
    assert "Go to 1.34 first" in refusal(half_upgraded("cp1"), kubernetes_version="1.35.0")


def test_an_edge_node_that_lags_opens_no_way_back():
    site = deployed(kubernetes_version=OLD).add("w1", "yurt_edge").run()
    site.apply(site.plan(kubernetes_version=NEW), only=[*SERVERS, "w2"])
    assert "cannot go back" in refusal(site, kubernetes_version=OLD)


def test_no_kubelet_is_left_more_than_three_minor_versions_behind():
    site = deployed(1, 2, kubernetes_version="1.32.0")
    for version in ("1.33.0", "1.34.0", "1.35.0"):
        site.apply(site.plan(kubernetes_version=version, limit=["cp1", "w2"]))
    assert refusal(site, kubernetes_version="1.36.0").startswith("w1: their kubelets would be more than 3 minor")


def test_no_kubelet_goes_ahead_of_an_api_server():
    site = deployed(kubernetes_version=OLD)
    assert "needs every control_plane host" in refusal(site, kubernetes_version=NEW, limit=["w1"])
    site.unreachable.add("cp3")
    assert refusal(site, kubernetes_version=NEW).startswith("cp3: unreachable or left out")


def test_no_api_server_goes_back_behind_a_kubelet_that_stays():
    site = half_upgraded(*SERVERS, "w1")
    assert refusal(site, kubernetes_version=OLD, limit=[*SERVERS, "w2"]).startswith("w1: --limit leaves these out")


def test_join_keeps_to_the_oldest_api_server():
    plan = half_upgraded("cp1").add("w3", "worker").plan("join", nodes="w3", kubernetes_version=NEW)
    assert (list(plan.host_steps), arguments(plan, "w3", "worker")["version"]) == (["w3"], OLD)
    assert "only `site` upgrades" in plan.warnings[0]


def test_delete_changes_no_version():
    site = half_upgraded("cp1")
    site.run("delete", nodes="cp3", kubernetes_version=NEW)
    assert versions(site, "kube-apiserver") == {"cp1": NEW, "cp2": OLD}
