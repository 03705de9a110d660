"""Evidence, soak, budget, dark sites and windows, through whole passes."""

import json
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling import passes
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling.board import Board
from unit.fleet.world import SOAK, Killed

GOING = "decommission-requested"
SHOPS = [f"p{number}" for number in range(1, 9)]


def test_a_version_soaks_on_one_cluster_of_each_environment_and_then_on_the_others(world):
    world.build("t1", "t2", "p1", "p2", "p3")
    world.publish("v2")
    assert world.states() == {"t1": "succeeded", "t2": "held", "p1": "held", "p2": "held", "p3": "held"}
    world.wait(SOAK - 1)
    assert world.states()["t1"] == "soaking" and "goes to t1 first" in world.reason("t2")
    rounds = [world.taken()]
    for seconds in (1, SOAK, SOAK, SOAK):
        world.wait(seconds)
        assert "failed" not in world.reconcile()
        rounds.append(sorted(world.taken()))
    assert [[name for name, _release in each] for each in rounds] == [["t1"], ["t2"], ["p1"], ["p2", "p3"], []]


def test_a_preview_queues_only_the_first_cluster_and_writes_nothing(world):
    world.build(*SHOPS)
    world.publish("v2")
    before = {path: path.stat().st_mtime_ns for path in world.root.rglob("*")}
    assert len(world.reconcile(dry=True)["fleet"]["queue"]) == 1
    assert {path: path.stat().st_mtime_ns for path in world.root.rglob("*")} == before


def test_an_addon_that_crashes_late_stays_in_test(world):
    world.build("t", "p")
    world.publish("crashes")
    assert world.settle() == {"t": "unhealthy", "p": "held"}
    assert world.reconcile()["failed"] and world.reason("t") == "The addon keeps restarting."
    assert "it failed on t, which spends the failure budget of test" in world.reason("p")
    world.publish("v3")
    assert set(world.settle().values()) == {"up-to-date"} and world.touched("crashes") == ["t"]


def test_a_test_cluster_that_falls_ill_later_holds_what_has_not_gone_on(world):
    world.build("t", "p")
    world.cluster("p", window="Sun 01:00-05:00 UTC")
    world.publish("v2")
    assert world.settle()["p"] == "waiting"
    world.sites["t"].sick = True
    assert world.settle(watch="1h") == {"t": "unhealthy", "p": "held"}
    world.sites["t"].sick = False
    assert world.settle(watch="1h") == {"t": "up-to-date", "p": "waiting"}


def moved(world):
    world.cluster("t", environment="production")


def replaced_and_reverted(world):
    world.publish("v3 fails")
    world.settle()
    world.cluster("t", lifecycle=GOING)
    world.settle()
    world.remove("t")


def damaged(world):
    world.write("clusters/t/cluster.yml", "[")
    world.write("status/clusters/t/status.json", "{")


def forgotten(world):
    moved(world)
    world.settle()
    for path in world.root.glob("status/rollouts/stable/*.json"):
        path.unlink()


def renamed(world):
    world.remove("t")
    world.variables["channels"]["main"] = world.variables["channels"]["stable"]
    world.cluster("p", channel="main")


@pytest.mark.parametrize("bad", ["v2 fails", "v2 crashes"])
@pytest.mark.parametrize("edit", [moved, replaced_and_reverted, damaged, forgotten, renamed])
def test_no_edit_of_the_test_cluster_releases_what_failed_on_it(world, edit, bad):
    world.build("t", "p")
    world.publish(bad)
    world.settle()
    edit(world)
    world.publish(bad)
    assert world.settle()["p"] == "held"
    assert {each.environment for each in world.events if each.release == bad and each.what == "run"} == {"test"}


def test_an_environment_without_clusters_holds_until_it_is_off_the_list(world):
    world.build("t", "s", "p")
    world.remove("s")
    world.publish("v2")
    assert world.settle()["p"] == "held" and "staging has lost its clusters" in world.reason("p")
    assert world.settle(environments=["test", "production"])["p"] == "up-to-date"


def test_one_channel_can_be_made_to_forget_an_environment(world):
    world.build("t", "s", "p")
    world.cluster("s", lifecycle=GOING)
    world.publish("v2")
    assert world.settle()["p"] == "held"
    (world.root / "status/rollouts/stable/environments/staging").unlink()
    assert world.settle()["p"] == "up-to-date"


@pytest.mark.parametrize("typo", [{"lifecycle": "redy"}, {"environment": "tset"}, {"channel": "stabel"}])
def test_a_typo_in_the_first_test_cluster_does_not_open_production(world, typo):
    world.cluster("t", **typo)
    world.cluster("p")
    assert world.settle() == {"t": "broken", "p": "held"} and "where t belongs" in world.reason("p")


def test_a_version_that_runs_in_an_environment_stays_admitted_there(world):
    world.build("t", "p1")
    world.remove("t")
    world.cluster("p2")
    assert world.states()["p2"] == "succeeded"


def test_a_new_cluster_gets_its_environments_version_while_a_newer_one_is_held(world):
    world.build("t", "p1")
    world.publish("fails")
    world.cluster("p2")
    world.settle()
    assert world.sites["p2"].release == "v1"


def test_a_version_that_was_replaced_half_way_goes_no_further(world):
    world.build("t", "p1", "p2")
    world.cluster("p2", window="Sun 01:00-05:00 UTC")
    world.publish("v2")
    assert world.settle()["p2"] == "waiting"
    world.publish("v3 fails")
    world.cluster("p2", window="Mon-Sun 00:00-23:59 UTC")
    assert world.settle()["p2"] == "held" and world.touched("v2") == ["p1", "t"]


def test_going_back_to_a_proved_version_needs_no_new_proof(world):
    world.build("t", "p1", "p2")
    for release in ("v2", "v3"):
        world.publish(release)
        world.settle()
    world.publish("v2")
    assert set(world.states().values()) == {"succeeded"}


def test_going_back_spends_the_budget_if_it_fails(world):
    world.build(*SHOPS)
    for release in ("v2", "v3"):
        world.publish(release)
        world.settle()
    world.taken()
    for name in SHOPS:
        world.sites[name].fails = True
    world.publish("v2")
    world.settle(concurrency=1)
    assert len(set(world.taken())) == 1


def test_a_release_lets_one_version_into_one_environment_and_is_recorded(world):
    world.build("t", "s", "p1", "p2")
    world.sites["t"].fails = True
    world.publish("hotfix")
    world.reconcile()
    digest = world.head()
    states = world.states(release=f"{digest[:7]}:Production")
    assert states == {"t": "backing-off", "s": "held", "p1": "succeeded", "p2": "held"}
    assert world.settle()["p2"] == "up-to-date" and world.touched("hotfix") == ["p1", "p2", "t"]
    stored = json.loads((world.root / f"status/rollouts/stable/{digest}.json").read_text())
    assert stored["proofs"]["production"]["released"].startswith("2030-01-07 13:20:00 UTC by ")
    world.publish("v3")
    assert world.settle(release={"version": digest, "environment": "production"})["p1"] == "held"


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"release": "abcdef0:production"}, "abcdef0, which is no known version. The newest is [0-9a-f]{7} on stable"),
        ({"release": "abcdef0:prod"}, "names the environment prod"),
        ({"release": "abc:production"}, "at least 7 characters"),
        ({"release": "abcdef0"}, "VERSION:ENVIRONMENT"),
        ({"release": True}, "VERSION:ENVIRONMENT"),
        ({"max_failures": 0}, "at least 1"),
        ({"quorum": 0.8}, "percent sign"),
        ({"quorum": "120%"}, "percent sign"),
        ({"soak": "-1"}, "a duration"),
        ({"only": "p9"}, "has p9, but no cluster has that id. The nearest is p"),
        ({"only": "region=nroth"}, "no cluster has that label"),
        ({"only": []}, "leave it out"),
        ({"operation": "backup"}, "needs slipway_fleet_only"),
        ({"operation": "backup", "only": " "}, "needs slipway_fleet_only"),
        ({"operation": "cleanup", "only": "all"}, "one of backup, maintain"),
    ],
)
def test_a_bad_setting_is_refused_before_any_run(world, variables, words):
    world.cluster("p")
    with pytest.raises(SlipwayError, match=words):
        world.reconcile(**variables)
    assert not world.events


@pytest.mark.parametrize("content", ["", "{", "[]", '{"format": 1}', '{"format": 2}'])
def test_evidence_that_cannot_be_read_stops_its_channel_until_it_is_deleted(world, content):
    world.build("t", "p")
    world.publish("fails")
    world.reconcile()
    name = f"status/rollouts/stable/{world.head()}.json"
    world.write(name, content)
    assert set(world.states().values()) == {"broken"} and name in world.reason("p")
    assert (world.root / name).read_text() == content
    (world.root / name).unlink()
    assert world.states() == {"t": "backing-off", "p": "held"}


@pytest.mark.parametrize("bad", ["fails", "crashes"])
@pytest.mark.parametrize(("budget", "touched"), [(1, 1), (3, 3), ("30%", 2), ("1%", 1)])
def test_a_bad_version_touches_no_more_clusters_than_the_budget(world, bad, budget, touched):
    world.build(*SHOPS)
    world.publish(bad)
    world.settle(max_failures=budget, concurrency=8)
    assert len(world.touched(bad)) == touched


def test_after_the_first_cluster_a_failure_stops_what_has_not_started(world):
    world.build(*SHOPS)
    world.sites["p3"].fails = True
    world.publish("v2")
    world.settle(concurrency=1)
    assert world.touched("v2") == ["p1", "p2", "p3"]
    world.sites["p3"].fails = False
    world.wait(86400)
    assert set(world.settle().values()) == {"up-to-date"}


@pytest.mark.parametrize("edit", [{"update_block": True}, {"lifecycle": GOING}, {"environment": "test"}])
@pytest.mark.parametrize("soaked", [False, True])
def test_taking_the_first_cluster_away_starts_no_second(world, edit, soaked):
    world.build(*SHOPS)
    world.publish("crashes")
    world.settle() if soaked else world.reconcile()
    world.cluster("p1", **edit)
    world.settle()
    assert world.touched("crashes") == ["p1"]


def test_a_first_deploy_and_a_change_of_its_own_spend_nothing(world):
    world.build("p1", "p2", "p3")
    world.sites["p0"].fails = world.sites["p1"].fails = True
    world.cluster("p0")
    world.write("clusters/p1/group_vars/all.yml", {"own": "change"})
    world.reconcile()
    world.publish("v2")
    states = world.settle(concurrency=1)
    assert (states["p2"], states["p3"], world.touched("v2")) == ("up-to-date", "up-to-date", ["p0", "p1", "p2", "p3"])
    world.cluster("p4")
    assert world.states()["p4"] == "succeeded"


def test_a_second_pass_starts_no_second_cluster(world):
    world.build(*SHOPS)
    world.publish("fails")
    inner = []
    world.during = lambda event: event.cluster == "p1" and inner.append(world.states(only="p5,p6"))
    world.reconcile()
    assert world.touched("fails") == ["p1"] and inner[0]["p5"] == "succeeded" and world.sites["p5"].release == "v1"


def test_passes_that_begin_together_choose_one_first_cluster(world, monkeypatch):
    world.build(*SHOPS)
    world.publish("fails")
    together, start = threading.Barrier(4, timeout=60), Board.start
    monkeypatch.setattr(passes, "ansible_runner", together.wait)
    # Between choosing a cluster and recording that, where only the lock keeps the others out.
    monkeypatch.setattr(Board, "start", lambda board, turn: (time.sleep(0.1), start(board, turn)))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: world.reconcile(only=name), SHOPS[:4]))
    assert len(world.touched("fails")) == 1


def test_a_pass_heeds_a_failure_that_another_found_meanwhile(world):
    world.build(*SHOPS)
    world.publish("v2")
    world.reconcile()
    world.wait()
    world.sites["p8"].fails = True
    world.during = lambda event: (event.what, event.cluster) == ("run", "p2") and world.reconcile(only="p8")
    world.reconcile(concurrency=1)
    assert world.touched("v2") == ["p1", "p2", "p8"]


@pytest.mark.parametrize("writes", range(6))
def test_a_killed_pass_lets_no_second_cluster_start(world, writes):
    world.build(*SHOPS)
    world.publish("fails")
    world.writes_left = writes
    world.reconcile()
    world.reconcile(only="p5")
    world.settle()
    assert len(world.touched("fails")) == 1


def test_a_killed_first_run_is_resumed(world):
    def kill(_event):
        world.dead = True
        raise Killed

    world.build("p1", "p2")
    world.publish("v2")
    world.during = kill
    assert world.reconcile() is None
    world.during = lambda _event: None
    assert world.states() == {"p1": "succeeded", "p2": "held"} and "resume" in world.reason("p1")


@pytest.mark.parametrize(("dark", "blocked", "state"), [(1, 0, "up-to-date"), (0, 1, "up-to-date"), (1, 1, "held")])
def test_past_the_quorum_dark_and_blocked_sites_hold_nobody(world, dark, blocked, state):
    world.build("t1", "t2", "t3", "t4", "t5", "p")
    world.sites["t1"].dark = bool(dark)
    world.cluster("t2", update_block=bool(blocked))
    world.publish("v2")
    states = world.settle()
    assert (states["t1"], states["p"]) == ("unreachable" if dark else "up-to-date", state)


def test_the_quorum_is_at_least_one_cluster_and_excuses_no_failure(world):
    world.build("t1", "t2", "p")
    world.sites["t1"].dark = world.sites["t2"].dark = True
    world.publish("v2")
    assert world.settle(quorum="0%")["p"] == "held"
    world.sites["t1"].dark = world.sites["t2"].dark = False
    world.sites["t2"].fails = True
    assert world.settle(quorum="0%", max_failures=2)["p"] == "held"
    world.cluster("t2", update_block=True)
    assert world.settle(quorum="0%")["p"] == "held"
    assert world.settle(quorum="0%", max_failures=2)["p"] == "up-to-date"


@pytest.mark.parametrize("bad", ["cuts", "severs"])
def test_a_version_that_cuts_sites_off_does_not_go_through_them_all(world, bad):
    world.build(*SHOPS)
    world.publish(bad)
    world.settle()
    assert world.touched(bad) == ["p1", "p2"] and "went dark after they took it" in world.reason("p3")


def test_a_look_that_fails_does_not_keep_the_cluster_from_its_cure_in_that_pass(world):
    world.build("t1", "t2")
    world.publish("crashes")
    world.settle()
    world.sites["t2"].dark = True
    world.publish("cure")
    assert world.states(soak=0) == {"t1": "succeeded", "t2": "unreachable"}
    world.publish("crashes")
    assert world.states(soak=0, backoff="0.001ms")["t1"] == "unhealthy"


def test_a_site_that_is_switched_off_does_not_read_up_to_date(world):
    world.build("p")
    world.sites["p"].dark = True
    assert world.settle(watch="1h") == {"p": "unreachable"} and world.reason("p") == "No host answers."
    world.sites["p"].dark = False
    assert world.states() == {"p": "up-to-date"} and not world.overview()["clusters"][0]["status"]["problems"]
    assert not world.taken()


def test_a_dark_site_catches_up_through_each_minor_version(world, monkeypatch):
    monkeypatch.setattr(
        "ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources.snapshots.UNUSED_SECONDS", 0
    )
    world.build("t", "p1", "p2")
    world.sites["p2"].dark = True
    releases = [("1.34.1", "a"), ("1.34.3", "b"), *((f"1.35.{patch}", f"c{patch}") for patch in range(25))]
    for kubernetes, name in [*releases, ("1.36.1", "d"), ("1.36.2", "e fails")]:
        world.publish(name, kubernetes)
        world.reconcile(soak=0)
    assert len(list(world.root.glob("status/channels/*"))) == 22
    world.sites["p2"].dark = False
    assert world.settle()["p2"] == "held"
    assert [release for name, release in world.taken() if name == "p2"] == ["b", "c24", "d"]


def test_a_minor_version_that_test_left_too_early_is_named(world):
    world.build("t", "p")
    world.sites["t"].sick = True
    world.publish("a", "1.34.1")
    world.settle()
    step = world.head()
    world.sites["t"].sick = False
    world.publish("b", "1.35.1")
    assert world.settle()["p"] == "held" and f"{step[:7]}, its way to Kubernetes 1.34.1" in world.reason("p")
    assert world.settle(release=f"{step}:production")["p"] == "up-to-date"


def test_two_upgrades_in_quick_succession_are_each_proved(world):
    world.build("t", "p")
    world.publish("a", "1.34.1")
    world.reconcile()
    world.publish("b", "1.35.1")
    world.reconcile()
    assert set(world.settle().values()) == {"up-to-date"}
    assert world.taken() == [("t", "a"), ("t", "b"), ("p", "a"), ("p", "b")]


def test_a_wiped_site_is_broken_spends_nothing_and_is_rebuilt_on_request(world):
    world.build("p1", "p2")
    world.sites["p1"].wiped = True
    world.publish("v2")
    world.settle()
    world.reconcile()
    assert world.states() == {"p1": "broken", "p2": "up-to-date"} and "wiped" in world.reason("p1")
    assert [each["type"] for each in world.overview()["clusters"][0]["status"]["problems"]] == ["wiped"]
    world.cluster("p1", rebuild="wiped")
    assert world.reconcile(dry=True)["fleet"]["queue"] == []
    world.cluster("p1", rebuild="Anew")
    assert world.states()["p1"] == "succeeded"


def test_runs_start_only_in_their_window_and_looks_at_any_time(world):
    world.build("p1", "p2")
    world.cluster("p1", window="Tue 02:00-02:05 Europe/Berlin")
    world.publish("v2")
    assert world.states() == {"p1": "held", "p2": "succeeded"}
    world.wait()
    assert world.states(only="all")["p1"] == world.states()["p1"] == "waiting"
    assert "its window opens at 2030-01-08 01:00:00 UTC" in world.reason("p1")
    world.wait(13 * 3600 - SOAK * 9 + 60)
    assert world.states()["p1"] == "succeeded"
    world.wait()
    assert world.states()["p1"] == "up-to-date"


@pytest.mark.parametrize(
    ("only", "selected"),
    [
        ("p1", ["p1"]),
        ("all", ["p1", "p2", "p3"]),
        ("Region = North", ["p1", "p2"]),
        ("region=north,size=big", ["p2"]),
        (["region=north", "region=south", "size=big"], ["p2", "p3"]),
        ("p1 region=south", ["p1", "p3"]),
    ],
)
def test_only_runs_the_selected_now(world, only, selected):
    world.build("p1", "p2", "p3")
    for name, labels in {"p1": "region=north", "p2": "region=north,size=big", "p3": "region=south,size=big"}.items():
        world.cluster(name, labels=labels)
    world.reconcile(only=only)
    assert sorted(name for name, _release in world.taken()) == selected


def test_only_overrides_the_backoff_but_no_gate_and_restarts_no_soak(world):
    world.build("t", "p")
    world.sites["t"].fails = True
    world.publish("v2")
    world.reconcile()
    assert world.states()["t"] == "backing-off" and "v2 cannot be deployed" in world.reason("t")
    world.sites["t"].fails = False
    world.reconcile(only="all")
    assert world.taken() == [("t", "v2"), ("t", "v2"), ("p", "v1")]
    for _ in range(2):
        world.wait(SOAK / 2)
        world.reconcile(only="all")
    assert world.sites["p"].release == "v2"


def test_accounts_ignore_case(world):
    world.cluster("p1", account="North")
    world.cluster("p2", account="south")
    assert world.states(accounts="NORTH,s*", exclude_accounts="South") == {"p1": "succeeded", "p2": "skipped"}


def test_with_the_status_folder_lost_the_stages_still_hold(world):
    world.build("t", "p")
    world.publish("crashes")
    shutil.rmtree(world.root / "status")
    assert world.settle() == {"t": "unhealthy", "p": "held"}


def test_a_typo_in_the_list_of_environments_opens_none(world):
    world.build("t", "p")
    world.publish("crashes")
    world.settle()
    assert world.states(environments=["tset", "staging", "production"]) == {"t": "broken", "p": "held"}
    assert "lacks 'test', the environment of t" in world.reason("p")


def switched_off(world):
    world.sites["t"].dark = True


def edited(world):
    world.write("clusters/t/group_vars/all.yml", {"own": "change"})


def blocked(world):
    world.cluster("t", update_block=True)


@pytest.mark.parametrize("edit", [moved, damaged, switched_off, edited, blocked, lambda world: world.remove("t")])
@pytest.mark.parametrize("budget", [1, 2])
def test_no_edit_erases_a_fault_that_came_after_the_soak(world, edit, budget):
    world.variables |= {"watch": SOAK, "max_failures": budget}
    world.build("t", "p")
    world.cluster("p", window="Sun 01:00-05:00 UTC")
    world.publish("late")
    world.settle()
    edit(world)
    world.cluster("p", window="daily UTC")
    assert world.settle()["p"] == "held" and world.touched("late") == ["t"]


@pytest.mark.parametrize(("own_change", "state"), [(False, "held"), (True, "succeeded")])
def test_a_fault_after_the_soak_spends_the_budget_unless_a_change_of_its_own_came_between(world, own_change, state):
    world.build("p1", "p2", "p3")
    world.cluster("p3", window="Sun 01:00-05:00 UTC")
    world.publish("v2")
    world.settle()
    if own_change:
        world.write("clusters/p1/group_vars/all.yml", {"own": "change"})
    world.sites["p1"].sick = True
    assert world.settle(watch=SOAK)["p1"] == "unhealthy"
    world.cluster("p3", window="daily UTC")
    assert world.states()["p3"] == state


def test_one_shops_illness_bars_neither_a_new_shop_nor_the_way_of_a_dark_one(world):
    world.build("p1", "p2", "p3", "p4", "p5")
    world.sites["p5"].dark = True
    world.publish("a", "1.34.1")
    world.settle()
    world.sites["p1"].sick = True
    world.settle(watch=SOAK)
    world.cluster("p6")
    assert world.states()["p6"] == "succeeded"
    world.cluster("p1", lifecycle=GOING)
    world.publish("b", "1.35.1")
    world.settle()
    world.sites["p5"].dark = False
    assert world.settle()["p5"] == "up-to-date" and world.touched("a")[4] == "p5"


@pytest.mark.parametrize("told_by", ["another pass", "the channel"])
def test_a_long_pass_does_not_go_on_with_a_version_that_was_taken_back(world, told_by):
    def revert(event):
        if (event.what, event.cluster, event.release) == ("ran", "p2", "v2"):
            world.publish("v1")
            world.reconcile(only="p8") if told_by == "another pass" else world.wait(120)

    world.build(*SHOPS)
    world.publish("v2")
    world.reconcile()
    world.wait()
    world.during = revert
    assert world.states(concurrency=1)["p3"] == "held" and "has moved on" in world.reason("p3")
    assert set(world.settle().values()) == {"up-to-date"} and world.touched("v2") == ["p1", "p2"]


def lose_status(world, *names):
    for name in names:
        (world.root / f"status/clusters/{name}/status.json").unlink()


def test_clusters_whose_status_was_deleted_stay_within_the_budget(world):
    world.build(*SHOPS)
    lose_status(world, *SHOPS)
    world.publish("fails")
    world.settle()
    assert len(world.touched("fails")) == 1


def test_a_site_whose_status_was_deleted_skips_no_minor_version(world):
    world.build("p1", "p2")
    world.cluster("p2", update_block=True)
    for name, kubernetes in (("a", "1.34.1"), ("b", "1.35.1")):
        world.publish(name, kubernetes)
        world.settle()
    world.taken()
    lose_status(world, "p2")
    world.cluster("p2", update_block=False)
    world.settle()
    assert world.taken() == [("p2", "a"), ("p2", "b")]


@pytest.mark.parametrize("fate", ["wiped", "mistyped"])
def test_a_larger_budget_gets_past_a_first_cluster_that_can_get_no_look(world, fate):
    world.build("p1", "p2")
    world.publish("v2")
    world.reconcile()
    world.sites["p1"].wiped = True
    world.cluster("p1", lifecycle="redy" if fate == "mistyped" else "ready")
    assert world.settle()["p2"] == "held"
    assert world.settle(max_failures=2)["p2"] == "up-to-date"


@pytest.mark.parametrize("trouble", ["none", "fails", "dark", "sick"])
def test_a_clock_that_was_ahead_stalls_nothing(world, trouble):
    world.build("p1", "p2")
    world.cluster("p2", update_block=True)
    world.wait(30 * 86400)
    setattr(world.sites["p1"], trouble, True)
    world.publish("v2")
    world.settle() if trouble == "sick" else world.reconcile()
    world.wait(-30 * 86400)
    setattr(world.sites["p1"], trouble, False)
    world.cluster("p2", update_block=False)
    assert set(world.settle().values()) == {"up-to-date"}
