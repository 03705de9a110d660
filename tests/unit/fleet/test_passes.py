"""Whole passes, with real files, locks and git, and a stand-in for Ansible."""

import json
import os
import shutil
import sys
import threading
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling import bookkeeping
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling.stopping import Stop


@pytest.fixture
def pair(fleet, runs):
    fleet.cluster("test")
    fleet.cluster("live", environment="production")
    fleet.reconcile()
    assert runs.taken() == [("test", "up", 1), ("live", "up", 1)]
    return fleet


def test_an_up_to_date_fleet_runs_nothing_and_needs_no_runner(pair, runs, monkeypatch):
    monkeypatch.setitem(sys.modules, "ansible_runner", None)
    pair.commit({})
    pair.cluster("test", lifecycle="ready")
    before = pair.portrait("status/clusters")
    assert not pair.reconcile()["changed"]
    assert pair.portrait("status/clusters") == before
    with pytest.raises(SlipwayError, match=r"-m pip install 'ansible-runner>=2\.4'$"):
        pair.reconcile(resync="1ms")
    assert pair.portrait("status/clusters") == before and not runs


def test_a_bad_commit_stays_in_test_until_it_is_mended(pair, runs):
    intent = pair.portrait("clusters")
    pair.commit({"channel.yml": "release: bad"})
    assert pair.reconcile()["msg"] == "These clusters have problems: test."
    assert pair.states() == {"test": "backing-off", "live": "held"}
    assert runs.taken() == [("test", "up", "bad")]
    (problem,) = pair.store.read("test").problems
    assert problem.title == "The release is bad." and problem.title in Path(problem.report).read_text()

    pair.reconcile(resync="1ms")
    assert runs.taken() == [("live", "up", 1)]

    commit = pair.commit({"channel.yml": "release: 2"})
    assert "failed" not in pair.reconcile(resync="1ms")
    assert runs.taken() == [("test", "up", 2), ("live", "up", 2)]
    assert pair.store.read("live").current_version.commit == commit
    assert not pair.store.read("test").problems and Path(problem.report).exists()
    assert pair.portrait("clusters") == intent
    assert not list(pair.store.root.glob("clusters/*/work"))


def test_only_a_request_decommissions_and_a_dead_channel_does_not_prevent_it(pair, runs):
    shutil.rmtree(pair.root / "clusters/live")
    shutil.rmtree(pair.root / "channel")
    pair.cluster("test", lifecycle="decommission-requested")
    assert pair.states() == {"test": "succeeded", "live": "missing"}
    assert pair.states() == {"test": "decommissioned", "live": "missing"}
    assert runs == [("test", "down", 1)]


def test_removing_the_test_cluster_does_not_release_the_commit_that_broke_it(pair, runs):
    pair.commit({"channel.yml": "release: bad"})
    pair.reconcile()
    pair.cluster("test", lifecycle="decommission-requested")
    assert pair.states() == {"test": "succeeded", "live": "held"}
    shutil.rmtree(pair.root / "clusters/test")
    assert pair.states()["live"] == "held" and "it failed on test" in pair.said[-1]
    pair.commit({"channel.yml": "release: 2"})
    assert pair.states()["live"] == "held"
    pair.reconcile(environments=["production"])
    assert runs == [("test", "up", "bad"), ("test", "down", 1), ("live", "up", 2)]


def test_a_dry_run_prints_the_queue_and_writes_nothing(pair, runs):
    pair.commit({"channel.yml": "release: 2"})
    pair.cluster("typo", lifecycle="redy")
    before = pair.portrait()
    assert pair.reconcile(dry=True, interval="1h")["changed"]
    table = " ".join(pair.said[-1].split())
    assert "queued 1 update: changed channel" in table and "it must first run and stay healthy on test" in table
    pair.reconcile(dry=True, format="json", status_dir=str(pair.root / "elsewhere"))
    assert json.loads(pair.said[-1])["queue"] == ["test"]
    assert pair.portrait() == before and not runs


def test_what_is_broken_affects_only_its_own_cluster(fleet, runs):
    stable = fleet.variables["channels"]["stable"]
    bad = {
        "branch": stable | {"revision": "mian"},
        "path": stable | {"path": "channel.yml"},
        "shape": "x",
        "gone": {"folder": "x"},
    }
    fleet.variables["channels"] |= bad
    for name in (*bad, "unknown"):
        fleet.cluster(name, channel=name)
    fleet.write("clusters/record/cluster.yml", "lifecycle: [")
    fleet.write("clusters/bare/cluster.yml", {"lifecycle": "ready", "provider": "files"})
    fleet.cluster("status", channel=None)
    fleet.write("status/clusters/status/status.json", "{")
    fleet.cluster("good")
    (fleet.root / "clusters/loop").symlink_to("loop")
    fleet.reconcile()
    assert fleet.reconcile()["fleet"]["counts"] == {"broken": 9, "up-to-date": 1}
    assert runs == [("good", "up", 1)]
    (problem,) = fleet.store.read("branch").problems
    assert "no branch, tag or commit mian" in problem.title and problem.count == 2


def test_a_channel_that_returns_clears_its_problem_without_a_run(pair, runs):
    pair.reconcile(channels={})
    assert pair.store.read("live").problems
    assert set(pair.states().values()) == {"up-to-date"}
    assert not pair.store.read("live").problems and not runs


@pytest.mark.parametrize("kind", ["git", "folder"])
def test_a_pass_is_pinned_to_the_content_it_began_with(fleet, runs, kind):
    fleet.commit({"sub/channel.yml": "release: 1"})
    source = {"git": "../channel", "path": "sub/"} if kind == "git" else {"folder": "../channel/sub"}
    fleet.variables |= {"channels": {"stable": source}}
    fleet.cluster("test")
    fleet.cluster("live", environment="production")
    runs.during = lambda _run: fleet.commit({"sub/channel.yml": "release: 2", "outside": str(len(runs))})
    for _ in range(3):
        fleet.reconcile()
    assert [release for *_, release in runs] == [1, 1, 2, 2]


def test_only_snapshots_that_no_cluster_has_are_pruned(pair, runs, monkeypatch):
    monkeypatch.setattr(bookkeeping, "KEPT_VERSIONS", 1)
    for release in ("bad", 2):
        for snapshot in pair.store.root.glob("channels/*"):
            os.utime(snapshot, (0, 0))
        pair.cluster("live", environment="production", update_block=True)
        pair.commit({"channel.yml": f"release: {release}"})
        pair.reconcile()
    kept = {path.read_text().strip() for path in pair.store.root.glob("channels/*/channel.yml")}
    assert kept == {"release: 1", "release: 2"}


def test_concurrency_is_used_and_bounded(fleet, runs):
    for name in "abcdef":
        fleet.cluster(name)
    together, threads = threading.Barrier(3, timeout=20), set()
    runs.during = lambda _run: (threads.add(threading.get_ident()), together.wait())
    assert set(fleet.states(concurrency=3).values()) == {"succeeded"}
    assert len(threads) == 3


def test_a_claimed_cluster_is_left_to_its_pass(fleet, runs):
    fleet.cluster("a")
    fleet.cluster("b")
    with fleet.store.claimed("a"):
        assert fleet.states() == {"a": "busy", "b": "succeeded"}
    assert runs == [("b", "up", 1)]


def test_a_turn_is_not_taken_on_stale_knowledge(fleet, runs):
    for name in "abc":
        fleet.cluster(name)

    def meanwhile(_run):
        fleet.cluster("b", update_block=True)
        with fleet.store.claimed("c"):
            fleet.store.write("c", fleet.store.read("a"))

    runs.during = meanwhile
    assert fleet.states(concurrency=1) == {"a": "succeeded", "b": "stopped", "c": "busy"}


def test_withdrawing_a_decommission_stops_it(pair, runs):
    pair.cluster("live", environment="production", lifecycle="decommission-requested")
    runs.during = lambda _run: pair.cluster("live", environment="production")
    assert pair.states()["live"] == "stopped"
    assert pair.states()["live"] == "succeeded"
    assert runs == [("live", "down", 1), ("live", "up", 1)]


def test_passes_repeat_until_they_are_stopped(fleet, runs, monkeypatch):
    monkeypatch.setenv("SLIPWAY_STOP_FILE", str(fleet.root / "stop"))
    monkeypatch.setattr(Stop, "wait", lambda _stop, seconds: fleet.commit({"channel.yml": f"release: {seconds}"}))
    fleet.cluster("a")
    fleet.cluster("b")
    runs.during = lambda _run: len(runs) == 3 and fleet.write("stop", "")
    assert "left for the next pass: a." in fleet.reconcile(interval="1m", concurrency=1)["msg"]
    assert runs == [("a", "up", 1), ("b", "up", 1), ("a", "up", 60)]
