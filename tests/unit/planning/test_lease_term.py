"""The lease outlasts what a run does between two renewals, and not much more."""

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.operations import ADOPT
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.plan import Plan, Work
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.schedule.tasks import schedule
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.work import leasing
from benchkit.surveys import Site
from unit.planning.sites import EVERYONE, SERVERS, arguments, deployed, having, on_controller, taking, tasks_of

HOUR = 3600
NEW = {"kubernetes_version": "1.34.3"}


def old(workers=2):
    return deployed(3, workers, kubernetes_version="1.33.4")


def term(plan):
    return plan.cluster_steps["lease"].arguments["seconds"]


def renewals(plan):
    return [arguments(plan, host, "renew_lease")["seconds"] for host in having(plan, "renew_lease")]


def test_an_upgrade_of_a_hundred_workers_never_holds_it_for_two_hours_ahead():
    plan = old(100).plan(**NEW, batch_size=1)
    assert len(renewals(plan)) == 103
    assert max(term(plan), *renewals(plan)) < 2 * HOUR


def test_each_turn_begins_with_a_renewal_on_all_its_hosts():
    plan = old(5).plan(**NEW, batch_size=2)
    firsts = [batch[0] for batch in tasks_of(plan, "drain")]
    tasks = [task for task in plan.tasks if task.phase == "turns" and task.steps[0].name != "evictions"]
    renewing = [(*task.work, task.delegate) for task in tasks if task.steps[0].name == "renew_lease"]
    assert renewing == [(host, server) for host in firsts for server in SERVERS]
    assert {next(task for task in tasks if host in task.work).steps[0].name for host in firsts} == {"renew_lease"}


def test_a_turn_with_a_transfer_renews_it_for_longer():
    plan = old().plan(**NEW)
    assert [arguments(plan, host, "renew_lease")["seconds"] for host in ("cp2", "w2")] == [75 * 60, 105 * 60]


def test_the_turns_of_far_hosts_renew_it_and_no_renewal_shortens_it():
    site = Site.of(1, 1, kubernetes_version="1.33.4")
    for number in range(4):
        site.add(f"shop{number}", "yurt_edge")
    plan = site.run().plan(**NEW, batch_size=1)
    assert taking(plan, "renew_lease", "edge") == sorted(plan.far) != []
    assert min(renewals(plan)) == term(plan) > 2 * HOUR


@pytest.mark.parametrize(("hosts", "step"), [("returning", "go_back"), ("moving_later", "begin_move")])
def test_an_adoption_renews_it_for_each_host_whatever_the_batch_size(hosts, step):
    site = deployed()
    plan = Plan(site.plan(batch_size=5).cluster, helpers={hosts: EVERYONE})
    plan.host_steps = {name: {step: Work({}, in_turn=True)} for name in EVERYONE}
    leasing.add_lease(plan, site.controller, [])
    turns = [task.work for task in schedule(plan, ADOPT.order, EVERYONE) if task.phase == "turns"]
    assert turns == [{host: [name]} for host in EVERYONE for name in (*["renew_lease"] * len(SERVERS), step)]


def test_a_deploy_a_join_a_rerun_and_a_lone_canary_have_no_renewal():
    canary = deployed().plan(kubelet_args={"v": 2})
    plans = Site.of(3, 2).plan(), deployed().add("w3", "worker").plan("join", nodes="w3"), deployed().plan(), canary
    assert len(canary.turns) == 1
    assert not any(map(renewals, plans))


@pytest.mark.parametrize(("timeout", "least", "most"), [("15m", 2.5, 3.5), ("10h", 4, 4.5)])
def test_it_outlasts_the_workers_hooks_up_to_a_limit(timeout, least, most):
    hooks = [{"script": "a", "schedule": "prejoin", "timeout": timeout}]
    plan = on_controller(Site.of(1, 40, hooks=hooks), scripts={"a": ["a.sh"]}, forks=5).plan()
    assert least * HOUR < term(plan) < most * HOUR
