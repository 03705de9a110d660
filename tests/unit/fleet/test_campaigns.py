"""`slipway_fleet_operation`, through whole passes."""

from datetime import timedelta

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling.stopping import Stop

ALL = ["t", "p1", "p2", "p3"]


@pytest.fixture
def built(world):
    world.build(*ALL)
    return world


def done(world, operation):
    return sorted(name for name, _release in world.taken(operation))


def test_a_rotation_goes_through_the_stages_and_the_same_command_goes_on(built):
    built.publish("v2")
    rounds = []
    for _ in range(4):
        result = built.reconcile(operation="rotate_ca", only="all")
        rounds.append((done(built, "rotate_ca"), "has yet to pass on" in result.get("msg", "")))
        built.wait()
    assert rounds == [(["t"], True), (["p1"], True), (["p2", "p3"], True), ([], False)]
    assert not built.touched("v2")
    built.reconcile(operation="rotate_ca", only="all")
    assert done(built, "rotate_ca") == ["t"]


def test_with_an_interval_one_command_sees_it_through_and_ends(built, monkeypatch):
    def wait(_stop, seconds):
        built.wait(seconds)
        assert built.now < began + timedelta(hours=1)

    began = built.now
    monkeypatch.setattr(Stop, "wait", wait)
    assert "failed" not in built.reconcile(operation="maintain", only="all", interval="5m")
    assert done(built, "maintain") == sorted(ALL)


@pytest.mark.parametrize("fault", ["fails", "sick"])
def test_a_failure_spends_the_budget_until_it_is_mended(built, fault):
    setattr(built.sites["p1"], fault, True)
    states = built.settle(operation="maintain", only="all")
    assert (states["p2"], set(done(built, "maintain"))) == ("held", {"t", "p1"})
    assert "spends the failure budget" in built.reason("p2")
    setattr(built.sites["p1"], fault, False)
    assert "failed" not in built.reconcile(operation="maintain", only="all", soak=0)
    assert done(built, "maintain") == ["p1", "p2", "p3"][fault == "sick" :]


def test_a_failed_operation_delays_no_update(built):
    built.sites["t"].fails = True
    assert built.states(operation="backup", only="t")["t"] == "failed"
    built.sites["t"].fails = False
    assert built.states()["t"] == "up-to-date" and "The disk is full" in built.said[-1]
    built.publish("v2")
    assert set(built.settle().values()) == {"up-to-date"}


def test_a_dark_site_catches_up_without_the_others_being_rotated_again(built):
    built.sites["p1"].dark = True
    assert built.states(operation="rotate_keys", only="all", soak=0)["p1"] == "unreachable"
    assert done(built, "rotate_keys") == ["p2", "p3", "t"]
    built.sites["p1"].dark = False
    assert "failed" not in built.reconcile(operation="rotate_keys", only="all", soak=0)
    assert done(built, "rotate_keys") == ["p1"]


def test_a_backup_needs_no_soak_and_each_command_makes_new_ones(built):
    built.sites["p1"].dark = True
    for _ in range(2):
        built.reconcile(operation="backup", only="all")
        assert done(built, "backup") == ["p2", "p3", "t"]


def test_what_cannot_take_it_now_is_left_alone(built):
    built.cluster("p1", update_block=True)
    built.cluster("p2", window="Sun 01:00-02:00 UTC")
    built.write("clusters/p3/group_vars/all.yml", {"own": "change"})
    built.cluster("p4")
    states = built.states(operation="rotate_ca", only="all", soak=0)
    assert states == {"t": "succeeded", "p1": "blocked", "p2": "waiting", "p3": "held", "p4": "skipped"}


def test_a_preview_of_an_operation_runs_nothing(built):
    before = len(built.events)
    assert built.reconcile(dry=True, operation="backup", only="all")["fleet"]["queue"] == ["t"]
    assert len(built.events) == before and not (built.root / "status/rollouts/.operations").exists()


def test_a_channel_that_cannot_be_read_prevents_no_backup(built):
    (built.root / "channel/channel.yml").unlink()
    assert "failed" not in built.reconcile(operation="backup", only="all")
    assert done(built, "backup") == sorted(ALL)


def test_a_damaged_record_of_an_operation_is_not_taken_for_none(built):
    built.reconcile(operation="rotate_ca", only="all")
    (path,) = built.root.glob("status/rollouts/.operations/*.json")
    path.write_text("{")
    with pytest.raises(SlipwayError, match="is damaged"):
        built.reconcile(operation="rotate_ca", only="all")
    assert done(built, "rotate_ca") == ["t"]


def test_a_bad_version_that_stopped_in_test_prevents_no_backup(built):
    built.publish("crashes")
    built.settle()
    assert "failed" not in built.reconcile(operation="backup", only="all")
    assert done(built, "backup") == sorted(ALL)


@pytest.mark.parametrize("operation", ["backup", "rotate_ca"])
def test_the_failure_of_a_cluster_that_has_left_holds_no_later_command(built, operation):
    built.sites["p1"].fails = True
    assert built.states(operation=operation, only="all", soak=0)["p2"] == "held"
    built.remove("p1")
    assert "failed" not in built.reconcile(operation=operation, only="all", soak=0)


@pytest.mark.parametrize(("days", "again"), [(3, ["p1"]), (200, sorted(ALL))])
def test_an_unfinished_operation_says_that_it_goes_on_and_lapses_in_time(built, days, again):
    built.sites["p1"].dark = True
    built.reconcile(operation="rotate_keys", only="all", soak=0)
    built.taken()
    built.wait(days * 86400)
    built.sites["p1"].dark = False
    built.reconcile(operation="rotate_keys", only="all", soak=0)
    assert done(built, "rotate_keys") == again
    assert ("goes on with the rotate_keys that began at 2030-01-07" in built.said[-1]) == (days == 3)
