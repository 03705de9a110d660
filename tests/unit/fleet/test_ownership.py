"""Two records, one set of hosts."""

import json
import shutil
import threading
import time

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources import identities
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.store import Store

GOING = {"lifecycle": "decommission-requested"}
FORCED = GOING | {"decommission_unrecorded_until": "2999-01-01"}


def place(fleet, name, hosts, **record):
    fleet.write(f"clusters/{name}/hosts.yml", {"worker": {"hosts": dict.fromkeys(hosts.split())}})
    fleet.cluster(name, **record)


def without_identity(fleet, name):
    path = fleet.store.folder(name) / "status.json"
    stored = json.loads(path.read_text())
    del stored["identity"]
    path.write_text(json.dumps(stored))


@pytest.fixture
def shop(fleet, runs):
    place(fleet, "shop", "h1 h2")
    fleet.reconcile()
    assert runs.taken() == [("shop", "up", 1)]
    return fleet


@pytest.mark.parametrize("record", [{}, FORCED])
def test_a_copy_is_refused_and_only_it_has_the_problem(shop, runs, record):
    before = shop.portrait("status/clusters/shop")
    place(shop, "copy", "h2 h3", **record)
    for _ in range(2):
        assert shop.states() == {"copy": "broken", "shop": "up-to-date"}
    status = shop.store.read("copy")
    (problem,) = status.problems
    assert (problem.type, problem.count) == ("ownership", 2) and "shop (named shop) holds h2," in problem.title
    assert not runs and not status.has_run and shop.portrait("status/clusters/shop") == before
    assert shop.states(resync="1ms") == {"copy": "broken", "shop": "succeeded"}


def test_an_edit_cannot_take_a_host_and_undoing_it_clears_the_problem(shop, runs):
    for hosts, state in (("h3", "succeeded"), ("h3 h1", "broken"), ("h3", "up-to-date")):
        place(shop, "other", hosts)
        assert shop.states()["other"] == state
    assert runs == [("other", "up", 1)] and not shop.store.read("other").problems


@pytest.mark.parametrize(
    ("hosts", "record", "state"),
    [
        ("h1 h2", GOING, "succeeded"),
        ("h1 h2", {"lifecycle": "decommissioned"}, "succeeded"),
        ("h1", {}, "succeeded"),
        ("h1", {"update_block": True}, "broken"),
        ("h1", {"lifecycle": "redy"}, "broken"),
        ("h1", {"provider": "disabled"}, "broken"),
    ],
)
def test_what_frees_a_host(shop, hosts, record, state):
    place(shop, "shop", hosts, **record)
    shop.reconcile()
    place(shop, "next", "h2")
    assert shop.states()["next"] == state


def test_a_failed_run_and_a_lost_record_free_nothing(shop):
    shop.commit({"channel.yml": "release: bad"})
    place(shop, "shop", "h1 h3")
    shop.reconcile()
    shutil.rmtree(shop.root / "clusters/shop")
    place(shop, "next", "h2 h3", channel=None)
    assert shop.states()["next"] == "broken" and "holds h2, h3," in shop.said[-1]


def test_who_handed_its_hosts_over_cannot_remove_them(shop, runs):
    shop.cluster("shop", lifecycle="decommissioned")
    place(shop, "heir", "h1 h2")
    shop.reconcile()
    shop.cluster("shop", **GOING)
    assert shop.states() == {"heir": "up-to-date", "shop": "broken"}
    assert runs == [("heir", "up", 1)]


def test_of_two_passes_at_once_only_one_takes_a_host(fleet, runs, monkeypatch):
    together, resolve, write = threading.Barrier(2, timeout=30), identities.resolve, Store.write
    monkeypatch.setattr(identities, "resolve", lambda *given: (together.wait(), resolve(*given))[1])
    monkeypatch.setattr(Store, "write", lambda *given: (time.sleep(0.3), write(*given))[1])
    monkeypatch.setattr("signal.signal", lambda *_given: None)  # only the main thread may
    for name in "ab":
        place(fleet, name, "h1", account=name)
    passes = [threading.Thread(target=fleet.reconcile, kwargs={"accounts": name}) for name in "ab"]
    for each in passes:
        each.start()
    for each in passes:
        each.join()
    assert len(runs) == 1
    assert [problem.type for name in "ab" for problem in fleet.store.read(name).problems] == ["ownership"]


def test_a_status_without_an_identity_opens_unchanged_and_keeps_its_hosts(shop, runs):
    without_identity(shop, "shop")
    before = shop.portrait("status/clusters/shop")
    place(shop, "copy", "h1")
    assert shop.states() == {"copy": "broken", "shop": "up-to-date"}
    assert shop.portrait("status/clusters/shop") == before
    assert shop.states(resync="1ms", concurrency=1) == {"copy": "broken", "shop": "succeeded"}
    assert shop.store.read("shop").identity.hosts == ("h1", "h2")


def test_a_copy_that_ran_before_identities_were_stored_cannot_remove_the_original(shop, runs):
    without_identity(shop, "shop")
    shutil.copytree(shop.store.folder("shop"), shop.store.folder("copy"))
    place(shop, "copy", "h1 h2", **GOING)
    assert shop.states() == {"copy": "broken", "shop": "up-to-date"} and not runs


def test_a_damaged_status_keeps_its_hosts_and_stops_no_other_cluster(shop):
    shop.write("status/clusters/shop/status.json", "{")
    place(shop, "copy", "h1")
    place(shop, "other", "h3")
    assert shop.states() == {"copy": "broken", "other": "succeeded", "shop": "broken"}


def test_an_up_to_date_pass_resolves_nothing_and_a_resync_scans_nothing(shop, monkeypatch):
    (shop.store.root / "hosts.lock").unlink()
    assert shop.states(resync="1ms") == {"shop": "succeeded"} and not (shop.store.root / "hosts.lock").exists()
    monkeypatch.setattr(identities, "resolve", lambda *_given: pytest.fail("resolved"))
    assert shop.states() == {"shop": "up-to-date"}


def test_an_old_request_does_not_fire_again_when_the_status_is_lost(shop, runs):
    shop.cluster("shop", **GOING)
    shop.reconcile()
    shutil.rmtree(shop.store.root)
    for _ in range(2):
        assert shop.states() == {"shop": "broken"}
    assert "`lifecycle: decommissioned`" in shop.said[-1] and "decommission_unrecorded_until" in shop.said[-1]
    assert runs.taken() == [("shop", "down", 1)]
    shop.cluster("shop", **FORCED)
    assert shop.states() == {"shop": "succeeded"} and runs == [("shop", "down", 1)]


def test_not_even_an_opt_in_removes_a_cluster_whose_status_was_lost_too(fleet, runs):
    place(fleet, "old", "h1", **FORCED)
    place(fleet, "new", "h1")
    assert fleet.states(concurrency=1) == {"new": "succeeded", "old": "broken"}
    assert runs == [("new", "up", 1)]


@pytest.mark.parametrize(("channel", "state"), [("release: bad", "succeeded"), ("slipway_addons: 5", "broken")])
def test_a_failure_counts_as_a_run_only_if_its_playbook_started(fleet, runs, channel, state):
    fleet.commit({"channel.yml": channel})
    place(fleet, "shop", "h1")
    assert fleet.states() == {"shop": "failed"}
    fleet.cluster("shop", channel=None, **GOING)
    assert fleet.states() == {"shop": state}
