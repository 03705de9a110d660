import time
import timeit
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling import bookkeeping, membership
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling.decisions import queue
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling.priorities import Chooser, Situation
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling.rollout import Rollout
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources.channels import Head
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources.records import Lifecycle, Record
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources.registry import Cluster
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.cluster_status import Found, Status, Version
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.ledger import Ledger
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.fleet import FleetSettings

NOW = datetime(2030, 1, 1, tzinfo=UTC)
OLD, MIDDLE, NEW = (Version(channel, "own") for channel in ("old", "middle", "new"))
HEADS = {"": Head(), "stable": Head("new"), "other": Head("new"), "dead": Head(error="no such branch")}
GOING = Lifecycle.DECOMMISSION_REQUESTED
STAGED = {"fleet_environments": ["test", "staging", "production"]}


def cluster(name, runs=None, began=None, failed=None, ago=1, **fields):
    """`ago`: minutes since those things happened."""
    record = Record(name, **{"channel": "stable", "environment": "test", "account": "shop", **fields})
    status, then = Status(), NOW - timedelta(minutes=ago)
    if runs:
        status = status.begun(replace(record, lifecycle=Lifecycle.READY), runs, then).succeeded(then, "")
        status = status.found(Found.HEALTHY, "", then, "", "own")
    if began or failed:
        status = status.begun(record, began or failed, then)
    return Cluster(name, record, status.failed("run", "broke", then, "", 300) if failed else status, digest="own")


def edited(before, **fields):
    return replace(before, record=replace(before.record, **fields), error="typo" * ("channel" in fields))


def decide(*clusters, **settings):
    settings, ledger = FleetSettings(fleet_channels=HEADS, fleet_watch=0, **settings), Ledger(Path(), dry=True)
    for name, head in HEADS.items():
        bookkeeping.note_head(ledger.history(name), head, NOW)
    for each in clusters:
        bookkeeping.note_status(ledger, each, lambda _digest: "")
    members = membership.of_fleet(clusters, settings, ledger.histories.values())
    bookkeeping.note_environments(ledger, members, clusters)
    rollout = Rollout(settings, members, ledger.histories)
    decisions = Chooser(Situation(settings, HEADS, ledger.histories, rollout, NOW)).decide_all(clusters)
    return [decisions[each.id] for each in clusters]


def test_the_order_of_the_queue():
    killed_twice = cluster("killed-twice", OLD, began=NEW)
    killed_twice = replace(killed_twice, status=killed_twice.status.begun(killed_twice.record, NEW, NOW))
    first = cluster("first", NEW)
    first = replace(first, status=replace(first.status, last_version=OLD))
    decisions = decide(
        first,
        killed_twice,
        cluster("failing", OLD, failed=NEW, ago=9000),
        cluster("due", NEW, ago=24 * 60),
        cluster("changed-lately", OLD, ago=1),
        cluster("changed-long-ago", OLD, ago=50),
        cluster("new"),
        cluster("going", NEW, lifecycle=GOING),
        cluster("interrupted", OLD, began=NEW),
        cluster("fine", NEW, ago=24 * 60 - 1),
        fleet_max_failures="2",
    )
    assert [each.cluster.id for each in queue(decisions)] == [
        "interrupted", "going", "new", "changed-long-ago", "changed-lately", "due", "failing", "killed-twice"
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("given", "state", "words"),
    [
        (cluster("a", OLD, failed=NEW, ago=4), "backing-off", "attempt 2 is due at 2030-01-01 00:01:00"),
        (cluster("a", OLD, failed=NEW, ago=5), "queued", "retry"),
        (cluster("a", OLD, failed=MIDDLE), "queued", "changed channel"),
        (cluster("a", NEW, failed=MIDDLE), "queued", "back to its version"),
        (cluster("a", OLD, began=MIDDLE), "queued", "resume"),
        (cluster("a", OLD, began=NEW, update_block="sale"), "blocked", "sale"),
        (cluster("a", OLD, lifecycle=GOING, update_block="sale"), "blocked", "sale"),
        (cluster("a", OLD, lifecycle=Lifecycle.DECOMMISSIONED), "decommissioned", "nothing was removed"),
        (cluster("a", OLD, channel="dead"), "broken", "no such branch"),
        (cluster("a", OLD, channel="dead", lifecycle=GOING), "queued", "decommission"),
        (cluster("a", NEW, failed=NEW, lifecycle=GOING), "backing-off", "the decommission failed"),
        (cluster("a", lifecycle=GOING), "broken", "decommission_unrecorded_until: 2030-01-02"),
        (cluster("a", lifecycle=GOING, decommission_unrecorded_until=NOW.date()), "queued", "decommission"),
        (cluster("a", lifecycle=GOING, decommission_unrecorded_until=date(2029, 12, 31)), "broken", "No run"),
        (cluster("a", provider="cloud"), "broken", "Its provider cloud does not exist"),
        (cluster("a", environment="prod"), "broken", "'prod'"),
        (replace(cluster("a", NEW), record=None), "missing", "left alone"),
        (replace(cluster("a", NEW, provider="edge"), record=Record("a", lifecycle=GOING)), "broken", "by edge"),
    ],
)
def test_what_one_cluster_needs(given, state, words):
    (decision,) = decide(given, **STAGED)
    assert decision.state == state and words in decision.reason


def test_a_withdrawn_decommission_that_had_begun_is_repaired():
    half_gone = cluster("a", NEW, failed=NEW, lifecycle=GOING)
    (decision,) = decide(replace(half_gone, record=replace(half_gone.record, lifecycle=Lifecycle.READY)))
    assert (decision.state, decision.target) == ("queued", NEW)


def test_accounts_match_whole_and_exclusion_wins():
    clusters = [cluster(name, account=name) for name in ("shop-1", "shop-2", "workshop-1")]
    decisions = decide(*clusters, fleet_accounts=["shop-*"], fleet_exclude_accounts=["*-2"])
    assert [each.state for each in decisions] == ["queued", "skipped", "skipped"]


@pytest.mark.parametrize(
    ("earlier", "state"),
    [
        (cluster("t", NEW), "queued"),
        (cluster("t", OLD, lifecycle=GOING), "held"),
        (cluster("t", OLD, channel="other"), "queued"),
        (cluster("t", NEW, environment="production"), "queued"),
        (replace(cluster("t", OLD), record=None), "held"),
        (edited(cluster("t", OLD), environment="tset"), "held"),
        (edited(cluster("t", OLD), channel="stabel"), "held"),
        (replace(cluster("t", NEW), record=None, error="typo"), "queued"),
        (cluster("t"), "held"),
        (replace(cluster("t", OLD, failed=NEW), record=None), "held"),
        (cluster("t", OLD), "held"),
        (cluster("t", OLD, environment="staging"), "held"),
        (cluster("t", NEW, failed=NEW), "held"),
        (cluster("t", OLD, update_block="sale"), "held"),
        (cluster("t", OLD, account="elsewhere"), "held"),
        (replace(cluster("t", OLD), record=None, error="typo"), "held"),
    ],
)
def test_what_holds_production_back(earlier, state):
    production = cluster("p", OLD, environment="production")
    assert decide(earlier, production, fleet_accounts=["shop"], **STAGED)[1].state == state


def test_another_test_cluster_outweighs_one_that_failed_and_left_only_within_the_budget():
    left = edited(cluster("t", OLD, failed=NEW), lifecycle=GOING)
    clusters = cluster("p", OLD, environment="production"), left, cluster("u", NEW)
    assert [decide(*clusters, fleet_max_failures=most, **STAGED)[0].state for most in "12"] == ["held", "queued"]


@pytest.mark.parametrize(
    ("production", "target"),
    [
        (cluster("p", OLD, ago=3000, environment="production"), OLD),
        (cluster("p", Version("old", "earlier"), environment="production"), OLD),
        (cluster("p", OLD, began=MIDDLE, environment="production"), MIDDLE),
        (cluster("p", OLD, environment="production", lifecycle=GOING), OLD),
        (
            cluster("p", environment="production", lifecycle=GOING, decommission_unrecorded_until=NOW.date()),
            Version("", "own"),
        ),
        (cluster("p", environment="production"), None),
    ],
)
def test_a_held_cluster_does_its_own_work_with_the_version_it_has(production, target):
    assert decide(cluster("t", OLD, failed=NEW), production, **STAGED)[1].target == target


def test_a_cluster_keeps_its_provider():
    (decision,) = decide(edited(cluster("shop", OLD, provider="edge"), provider="slipway"))
    assert (decision.state, "provisioned by edge" in decision.reason) == ("broken", True)


def test_the_cost_of_deciding_is_linear_with_half_of_the_fleet_held():
    def seconds(count):
        clusters = [cluster(f"c{each}", OLD, environment=("test", "production")[each % 2]) for each in range(count)]
        return min(timeit.repeat(lambda: decide(*clusters, **STAGED), timer=time.process_time, number=1, repeat=3))

    assert seconds(8000) < 20 * seconds(1000)
