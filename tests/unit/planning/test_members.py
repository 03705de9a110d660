import re

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.roles import concerned_by_join
from benchkit.surveys import HOLDER, Site
from unit.planning.sites import (
    SERVERS,
    arguments,
    deployed,
    having,
    on_controller,
    refusal,
    refusals,
    restarts,
    rolled,
    started,
    taking,
    tasks_of,
)

MIB = 1 << 20


def test_joining_a_worker_touches_no_other_host():
    site = deployed().add("w3", "worker").add("w4", "worker")
    for plan in (site.plan("join", nodes="w3"), site.plan(limit=["w3"])):
        assert list(plan.host_steps) == ["w3"]
        assert list(arguments(plan, "w3", "local_proxy")["backends"]) == SERVERS


def test_hosts_that_are_left_out_and_need_a_run_are_named():
    (warning,) = deployed().plan(limit=["cp2"], api_sans="api.example").warnings
    assert warning == "cp1, cp3: left out of this run, and still in need of one."


def test_new_members_join_as_learners_and_no_etcd_restarts():
    site = deployed().add("cp4", "control_plane").add("cp5", "control_plane")
    plan = site.plan("join", nodes="cp4 cp5")
    assert rolled(plan, "etcd_join") == ["cp4", "cp5"]
    assert not arguments(plan, "cp4", "etcd_join")["bootstrap"]
    assert not any("etcd" in names for names in restarts(plan).values())
    assert len(arguments(plan, "w1", "local_proxy")["backends"]) == 5
    assert site.apply(plan).plan().host_steps == {}


def test_nothing_points_at_a_new_member_that_is_left_out():
    assert deployed().add("cp4", "control_plane").plan(limit=[*SERVERS, "w1"]).host_steps == {}


def test_a_rebuilt_first_host_rejoins_in_place_of_its_former_self():
    site = deployed()
    site.wipe("cp1")
    plan = site.plan()
    assert list(plan.host_steps) == rolled(plan, "etcd_join") == ["cp1"]
    assert "etcd" not in plan.host_steps["cp1"]
    assert not arguments(plan, "cp1", "etcd_join")["bootstrap"]
    assert plan.cluster_steps["etcd_prune"].arguments["remove"] == [site.address("cp1")]
    assert (plan.cluster_steps["authority"].arguments["source"], plan.helpers["key_holder"]) == ("host", ["cp2"])
    assert site.apply(plan).plan().host_steps == {}


def test_a_rebuilt_first_host_founds_nothing_while_the_others_are_silent():
    site = deployed(3, 0)
    site.wipe("cp1")
    site.unreachable |= {"cp2", "cp3"}
    assert [problem.split(",")[0] for problem in refusals(site)] == ["cp2: it is unreachable", "cp3: it is unreachable"]


def test_a_new_cluster_is_not_founded_under_a_limit():
    assert refusal(Site.of(), limit=SERVERS).startswith("w1, w2: --limit leaves these out")


def test_a_deploy_that_was_cut_short_is_resumed_with_its_keys():
    site = Site.of()
    site.apply(site.plan(), only=["cp2"])
    site.change("cp2", identity={**site.surveys["cp2"].identity, "state": "forming"})
    on_controller(site, new_cluster_id="another")
    plan = site.plan()
    assert (plan.cluster.id, plan.helpers["key_holder"]) == ("cluster-1", ["cp2"])
    assert arguments(plan, "cp1", "etcd")["bootstrap"]
    assert "Finish it with the same etcd hosts" in refusal(site.add("cp4", "control_plane"))


def test_a_lost_quorum_asks_for_a_restore():
    site = deployed()
    site.lose_etcd_data("cp1")
    site.wipe("cp2")
    assert refusal(site).startswith("cp1, cp2: etcd has no quorum without these")


def test_a_stopped_cluster_starts_together():
    site = deployed()
    for host in SERVERS:
        site.stop(host, "etcd")
    plan = site.plan()
    assert started(plan, "etcd") == SERVERS
    assert not any(arguments(plan, host, "etcd")["bootstrap"] for host in SERVERS)


def test_a_member_that_is_down_is_repaired_before_the_others_restart():
    site = deployed()
    site.stop("cp3", "etcd")
    assert rolled(site.plan(etcd_args={"heartbeat-interval": 200}), "etcd") == ["cp3", "cp1", "cp2"]


def test_a_dead_member_keeps_its_place_but_stops_restarts_and_joins():
    site = deployed()
    site.unreachable.add("cp1")
    plan = site.plan()
    assert (plan.host_steps, plan.shortfalls) == ({}, ["cp1: unreachable, and so not brought up to date."])
    assert "cannot spare a member while cp1 is down" in refusal(site, etcd_args={"heartbeat-interval": 200})
    assert "admits no member while cp1 is down" in refusal(site.add("cp4", "control_plane"))


def test_a_member_missing_from_the_inventory_is_reported_and_left_alone():
    site = deployed()
    site.unlist("cp1")
    plan = site.plan()
    assert plan.host_steps == {}
    assert "cp1 (198.18.0.1) is a member of the cluster but not in the inventory. It is left alone." in plan.warnings


@pytest.mark.parametrize("operation", ["site", "delete", "cleanup"])
def test_a_host_of_another_cluster_is_refused(operation):
    site = deployed()
    site.surveys["w2"] = deployed(cluster_id="cluster-2").surveys["w2"]
    assert refusal(site, operation, nodes="w2", confirm="slipway").startswith("w2: it belongs to another cluster")


@pytest.mark.parametrize(
    ("nodes", "text"),
    [
        ("", "slipway_nodes is not set"),
        (" , ", "slipway_nodes is not set"),
        ("w1,w9", "names w9, which is neither"),
        ("w", "names w, which is neither"),
        ("cp1 cp2 cp3", "the last control-plane host cannot be deleted"),
    ],
)
def test_delete_refuses_a_target_that_is_missing_unknown_or_the_last(nodes, text):
    assert text in refusals(deployed(), "delete", nodes=nodes)[0]


def test_deleting_a_worker_names_it_and_touches_no_other_host():
    plan = deployed().plan("delete", nodes="w2")
    assert (plan.heading, list(plan.host_steps)) == ("remove w2", ["w2"])
    assert "etcd_leave" not in plan.cluster_steps


@pytest.mark.parametrize("word", ["cp1", "198.18.0.2"])
def test_exactly_the_named_etcd_member_is_removed(word):
    site = Site()
    for name, number in (("cp1", 2), ("cp11", 21), ("cp12", 22)):
        site.add(name, "control_plane", number=number)
    assert site.run().plan("delete", nodes=word).cluster_steps["etcd_leave"].arguments == {
        "remove": ["198.18.0.2"],
        "names": {"198.18.0.2": "cp1"},
        "staying": ["198.18.0.21", "198.18.0.22"],
    }


@pytest.mark.parametrize("fate", ["alive", "dead", "unlisted"])
def test_the_first_host_leaves_no_trace_and_can_return(fate):
    site = deployed()
    site.unreachable |= {"cp1"} if fate == "dead" else set()
    if fate == "unlisted":
        site.unlist("cp1")
    site.run("delete", nodes="cp1")
    site.unlist("cp1")
    plan = site.plan()
    assert plan.host_steps == {}
    # A host that could not be wiped is remembered for the keys that it holds.
    assert [each.partition(",")[0] for each in plan.warnings if "cp1" in each] == [
        "cp1 left the cluster without being wiped"
    ] * (fate != "alive")
    exposure = r"|'host': 'cp1', 'keys'" * (fate != "alive")
    # A certificate's base64 may spell the name by chance.
    assert "cp1" not in re.sub(rf"-----BEGIN.*?-----END{exposure}", "", repr([plan.cluster_steps, site.answers()]))
    site.wipe("cp1")
    site.unreachable.clear()
    assert rolled(site.add("cp1", "control_plane").plan(), "etcd_join") == ["cp1"]


def test_a_healthy_member_stays_while_another_is_down():
    site = deployed()
    site.unreachable.add("cp3")
    assert refusal(site, "delete", nodes="cp1").startswith("cp1: without these etcd would have no quorum, since cp3")
    leaving = site.plan("delete", nodes="cp1,cp3").cluster_steps["etcd_leave"].arguments["remove"]
    assert leaving == [site.address("cp3"), site.address("cp1")]


def test_a_dead_member_can_be_deleted_while_another_waits_to_rejoin():
    site = deployed(5, 1)
    site.unreachable.add("cp1")
    site.lose_etcd_data("cp2")
    assert "Bring that back, or `delete` it" in refusal(site)
    plan = site.plan("delete", nodes="cp1")
    assert "cp2" not in plan.host_steps
    assert site.address("cp2") not in repr(plan.cluster_steps["verify"].arguments["etcd_endpoints"])
    site.apply(plan).unlist("cp1")
    assert rolled(site.plan(), "etcd_join") == ["cp2"]


def test_cleanup_needs_the_clusters_name_and_all_hosts():
    assert "-e slipway_confirm=slipway" in refusal(deployed(), "cleanup", confirm="yes")
    assert "without --limit" in refusal(deployed(), "cleanup", confirm="slipway", limit=["w1"])
    assert "belong to the cluster slipway" in refusal(deployed(), "cleanup", confirm="test", cluster_name="test")


def test_cleanup_goes_on_past_a_silent_host_and_names_it():
    site = deployed()
    site.unreachable.add("w2")
    plan = site.plan("cleanup", confirm="slipway")
    assert (tasks_of(plan, "remove_services")[0], taking(plan, "remove_etcd")) == (["w1"], SERVERS)
    assert all(step.best_effort for steps in plan.host_steps.values() for step in steps.values())
    assert plan.shortfalls == ["w2: not reached, so all that Slipway put there is left."]


def test_only_newcomers_are_undone_after_a_failure():
    plan = deployed().add("w3", "worker").plan(clean_failed_hosts=True, kubelet_args={"v": 4})
    assert "w1" in plan.host_steps
    assert having(plan, "undo") == ["w3"]


@pytest.mark.parametrize(
    ("size", "in_use", "alarm", "all_present", "due"),
    [
        (90, 10, False, True, False),
        (400, 100, False, True, True),
        (400, 100, False, False, False),
        (1800, 1500, False, True, True),
        (90, 90, True, False, True),
    ],
)
def test_etcd_is_defragmented_when_that_is_due_and_safe(size, in_use, alarm, all_present, due):
    site = deployed()
    site.change("cp2", etcd_status={"size": size * MIB, "in_use": in_use * MIB, "out_of_space": alarm, "leads": False})
    site.unreachable |= set() if all_present else {"cp3"}
    step = site.plan().cluster_steps.get("etcd_upkeep")
    assert (step and step.arguments["defragment"]) == ([site.address("cp2")] if due else None)


def leased(**fields):
    site = deployed().add("w3", "worker")
    holder = {**HOLDER, "id": "other-run", "user": "bob"}
    site.change("cp2", lease={"holder": holder, "remaining": 120.0, "released": False, **fields})
    return site


def test_a_lease_refuses_a_second_run_and_hides_what_may_be_the_firsts_work():
    site = leased()
    site.change("w1", clock_offset=900)
    problem = refusal(site)
    assert "site by bob on desk" in problem
    assert "expires in 120 s" in problem


@pytest.mark.parametrize("way", ["expired", "released", "dead", "broken"])
def test_a_lease_that_is_over_is_taken(way):
    site = leased(remaining=0 if way == "expired" else 120, released=way == "released")
    on_controller(site, dead_holders=frozenset({"other-run"} if way == "dead" else ()))
    plan = site.plan(break_lease=way == "broken")
    assert plan.cluster_steps["lease"].arguments["seen"] == {"cp1": "", "cp2": "other-run", "cp3": ""}
    assert plan.helpers["lessors"] == SERVERS


def test_a_release_on_one_host_counts_for_a_host_that_missed_it():
    site = leased()
    site.change("cp1", lease={**site.surveys["cp2"].lease, "released": True, "remaining": 0})
    assert site.plan().cluster_steps["lease"].arguments["holder"] == HOLDER


def test_a_run_that_changes_nothing_is_only_told_of_a_lease():
    for plan in (on_controller(leased(), check_mode=True).plan(), leased().plan("status")):
        assert "lease" not in plan.cluster_steps
        assert "Another run holds" in plan.warnings[-1]


def test_the_key_in_system_masters_does_not_come_with_the_authorities():
    for plan in (deployed().add("w3", "worker").plan(), deployed().plan(api_sans=["api.example.test"])):
        paths = plan.cluster_steps["authority"].arguments["paths"]
        assert "/etc/kubernetes/pki/ca.key" in paths and "/etc/kubernetes/pki/admin.key" not in paths


def test_a_join_of_workers_asks_no_other_worker():
    site = deployed().add("w3", "worker").add("cp4", "control_plane")
    assert concerned_by_join(site.groups, ["w3"]) == [*SERVERS, "cp4", "w3"]
    assert not any(concerned_by_join(site.groups, named) for named in ([], ["w3", "cp4"], ["w3", "192.0.2.7"]))


def test_a_join_refuses_the_address_of_a_node_that_it_has_not_asked():
    site = deployed().add("w3", "worker")
    asked = concerned_by_join(site.groups, ["w3"])
    site.nodes["w1"] = site.plan("join", nodes="w3", limit=asked).hosts["w3"].address
    assert "is that of the Node w1" in refusal(site, "join", nodes="w3", limit=asked)
