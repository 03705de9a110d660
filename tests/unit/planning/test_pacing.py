"""Who waits for a worker that needs programs."""

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.schedule.joining import asked_by, joined
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.partial_runs import left_out
from benchkit.surveys import Site
from unit.planning.sites import EVERYONE, SERVERS, deployed, on_controller, order, taking, tasks_of

WORKERS = ["w1", "w2"]
NEW = {"kubernetes_version": "1.34.3"}


def place(plan, host, step):
    return next(at for at, task in enumerate(plan.tasks) if step in task.work.get(host, ()))


def test_new_workers_are_prepared_in_the_task_of_the_kubelets():
    plan = Site.of(3, 2).plan()
    task = plan.tasks[place(plan, "w1", "binaries")]
    assert (task.phase, list(task.work)) == ("nodes", EVERYONE)
    assert task.work["w1"][:4] == ["binaries", "preparation", "arrival", "runtime"]
    assert (
        task.work["w1"][-len(own := ["worker", "network", "renewal"]) :] == own or "network_policy" in task.work["w1"]
    )
    assert task.work["cp1"][0] == "worker"


def test_they_get_a_head_start_beside_the_members():
    plan = Site.of(3, 2).plan()
    task = plan.tasks[place(plan, "cp1", "binaries")]
    assert [task.work[host] for host in WORKERS] == [["head_start"]] * 2
    assert plan.helpers["receiving_members"] == SERVERS


def test_a_new_cluster_has_its_dns_before_them():
    steps = order(Site.of(3, 2).plan())
    assert (steps.count("coredns"), steps.count("dns")) == (1, 1)
    assert steps.index("coredns") < steps.index("dns") < steps.index("worker")


def test_only_a_new_node_installs_its_packages_while_its_programs_travel():
    assert sorted(taking(Site.of(3, 2).add("shop", "yurt_edge").plan(), "arrival")) == EVERYONE
    assert not taking(deployed(kubernetes_version="1.33.4").plan(**NEW), "arrival")


def token(plan):
    return plan.cluster_steps["bootstrap_token"].arguments


@pytest.mark.parametrize(("forks", "waves"), [(5, 8), (2, 20), (40, 1)])
def test_a_token_that_nothing_renews_outlasts_every_wave_of_packages_and_prehooks(forks, waves):
    hooks = [{"script": "a", "schedule": "prejoin", "timeout": "15m"}]
    made = token(on_controller(Site.of(1, 40, hooks=hooks), scripts={"a": ["a.sh"]}, forks=forks).plan())
    assert waves * 20 <= made["ttl_unrenewed"] / 60 - 100 < (waves + 1) * 20
    assert (made["ttl"], len(made["joining"])) == (3600, 41)


def test_the_token_is_short_lived_where_nobody_is_late():
    made = token(Site.of(1, 0).plan())
    assert (made["ttl"], made["ttl_unrenewed"]) == (1800, 1800)


def test_it_is_made_again_for_far_hosts_only_if_they_have_waited_for_turns():
    site = deployed(kubernetes_version="1.33.4").add("shop", "yurt_edge")
    assert order(site.plan()).count("bootstrap_token") == 1
    plan = site.plan(**NEW)
    assert plan.tasks[place(plan, "shop", "worker") - 1].steps[0].name == "bootstrap_token"


def test_a_worker_that_joins_takes_one_task_from_its_programs_to_its_kubelet():
    plan = deployed().add("w3", "worker").plan("join", nodes="w3")
    assert place(plan, "w3", "binaries") == place(plan, "w3", "worker")
    assert not taking(plan, "head_start")


def test_a_worker_that_is_a_member_is_not_late():
    plan = Site.of(1, 2).add("w1", "etcd").add("cp1", "etcd").plan()
    assert plan.late == {"w2"}


def test_in_an_upgrade_each_worker_gets_the_rest_in_its_turn_before_it_is_drained():
    plan = deployed(kubernetes_version="1.33.4").plan(**NEW)
    assert tasks_of(plan, "binaries") == [SERVERS, ["w1"], ["w2"]]
    assert place(plan, "w1", "uncordon") < place(plan, "w2", "binaries") < place(plan, "w2", "drain")
    assert tasks_of(plan, "head_start") == [WORKERS]


def test_a_node_whose_proxy_must_follow_the_members_is_not_late():
    plan = deployed(kubernetes_version="1.33.4").add("cp4", "control_plane").plan(**NEW)
    assert all(place(plan, host, "local_proxy") < place(plan, "cp4", "control_plane") for host in WORKERS)


def test_check_mode_has_the_same_work_and_no_head_start():
    plan = on_controller(Site.of(3, 2), check_mode=True).plan()
    assert (sorted(taking(plan, "binaries")), taking(plan, "head_start")) == (EVERYONE, [])


def test_the_tag_prepare_still_prepares_the_workers():
    plan = on_controller(Site.of(3, 2), left_out=left_out(["prepare"], (), ())).plan()
    assert (plan.late, tasks_of(plan, "binaries", "prepare")) == (set(), [EVERYONE])


def test_a_removal_puts_off_nobody():
    assert not deployed().plan("delete", nodes="cp3").late


def test_a_rerun_has_two_tasks_and_only_the_first_is_secret():
    first, second = joined(deployed().plan())
    assert [step.name for step in first.steps] == ["api_access"]
    assert not any(step.secret for step in second.steps)
    assert (second.steps[-1].name, asked_by(second)) == ("verify", "api_server")


def test_joining_tasks_keeps_every_step_in_its_place():
    plan = Site.of(3, 2).plan()
    assert [step for task in joined(plan) for step in task.steps] == [s for task in plan.tasks for s in task.steps]
    assert all(len(task.steps) == 1 for task in joined(plan) if any(s.secret or s.closing for s in task.steps))
