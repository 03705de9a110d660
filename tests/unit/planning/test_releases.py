"""What the plan makes of Helm releases."""

from dataclasses import replace
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.kube.charts.model import Release
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.listing import listed_charts
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.model import Addons, Chart, Entry
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.plan import ListedCharts
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.schedule.outline import outline
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.status_table import table
from unit.planning.sites import deployed, on_controller, refusal

SHOP = Release("default", "shop")
OURS = {**SHOP._asdict(), "revision": 3, "status": "deployed", "set": "addons", "variable": "slipway_addons"}


def site_with(*releases, listed=None, keep=(), **fields):
    site = deployed(1, 1)
    site.surveys["cp1"] = replace(site.surveys["cp1"], releases=[{**OURS, "installed": True, **it} for it in releases])
    charts = {"addons": ListedCharts(listed or {}, frozenset(keep), 5000 if listed else 0)}
    return on_controller(site, charts=charts, **fields)


def test_without_charts_the_plan_is_as_it_was():
    plan, before = site_with({"set": ""}).plan(), deployed(1, 1).plan()
    assert plan.cluster_steps == before.cluster_steps
    assert "lease" not in plan.cluster_steps


def test_a_run_with_charts_holds_the_lease_for_as_long_as_they_may_take():
    plan = site_with({}, listed={SHOP: False}).plan()
    assert plan.cluster_steps["lease"].arguments["seconds"] > plan.cluster_steps["addons"].arguments["ready_seconds"]
    assert plan.cluster_steps["addons"].reasons == []
    assert "compare the addons (1 chart and 2 objects)" in outline(plan, False, 2, 1)
    assert "lease" not in site_with({}, listed={SHOP: False}, check_mode=True).plan().cluster_steps


@pytest.mark.parametrize(("installed", "verb"), [(True, "remove"), (False, "forget")])
def test_a_removal_is_named_first_and_holds_the_lease(installed, verb):
    plan = site_with({"installed": installed}).plan()
    assert f"once: {verb} the Helm release default/shop" in outline(plan, False)
    assert "lease" in plan.cluster_steps


def test_an_unset_variable_removes_nothing():
    assert site_with({}, keep=["slipway_addons"]).plan().cluster_steps["addons"].reasons == []


@pytest.mark.parametrize(("owner", "words"), [("", "installed by somebody else"), ("team", "Slipway's set team")])
def test_anothers_release_is_refused_unless_it_is_taken_over(owner, words):
    problem = refusal(site_with({"set": owner}, listed={SHOP: False}))
    assert words in problem and "`take_over: true`" in problem
    site_with({"set": owner}, listed={SHOP: True}).plan()
    left_out = site_with({"set": owner}, listed={SHOP: False}, left_out=frozenset({"addons"})).plan()
    assert "lease" not in left_out.cluster_steps


def test_status_lists_slipways_releases_and_minds_one_that_is_not_deployed():
    status = site_with({"status": "failed"}, {"name": "theirs", "set": "", "status": "failed"}).plan("status").status
    assert status["releases"] == [{"namespace": "default", "name": "shop", "revision": 3, "status": "failed"}]
    assert [each for each in status["attention"] if "Helm" in each] == [
        "the Helm release default/shop: its revision 3 is failed"
    ]
    assert table(status).splitlines()[-1].split() == ["shop", "default", "3", "failed"]
    assert "RELEASE" not in table(deployed(1, 1).plan("status").status)


def test_the_step_gets_the_time_of_the_longest_chain():
    def chart(position, timeout):
        return Chart(position, f"c{position}", "a", Path(), "", "", "", {}, (), [], True, timeout, False, [], [])

    entries = [Entry(position, "", after, "", "") for position, after in enumerate([(), (1,), (2,), ()], 1)]
    assert listed_charts(Addons([entries[0], entries[3]]), ()).seconds == 0
    assert listed_charts(Addons(entries, charts=[chart(2, 100), chart(4, None)]), ()).seconds == 100 + 600 + 300
