import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling.locks import Busy
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources.records import Lifecycle, Record
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.cluster_status import Status, Version
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.store import Store

NOW = datetime(2030, 1, 1, tzinfo=UTC)
WANTED = Record("a")
UNWANTED = replace(WANTED, lifecycle=Lifecycle.DECOMMISSION_REQUESTED)
ONE, TWO = Version("1", "x", "c1"), Version("2", "x", "c2")


def succeed(status, version, record=WANTED):
    return status.begun(record, version, NOW).succeeded(NOW, "report")


def fail(status, version, record=WANTED):
    return status.begun(record, version, NOW).failed("run", "broke", NOW, "report", 300)


def summary(status):
    return status.lifecycle, status.last_version, status.current_version, status.next_version


def test_versions_move_from_next_to_current_to_last():
    assert summary(Status().begun(WANTED, ONE, NOW)) == ("requested", None, None, ONE)
    first = succeed(Status(), ONE)
    assert summary(first) == ("ready", None, ONE, None)
    assert summary(first.begun(WANTED, TWO, NOW)) == ("ready", None, ONE, TWO)
    second = succeed(first, TWO)
    assert summary(second) == summary(succeed(second, TWO)) == ("ready", ONE, TWO, None)


def test_a_failure_keeps_the_versions_and_success_clears_it():
    failed = fail(succeed(Status(), ONE), TWO)
    assert summary(failed) == ("ready", None, ONE, TWO)
    assert failed.mended().problems[0].title == "broke"
    healed = succeed(failed, TWO)
    assert (healed.problems, healed.failures, healed.retry_at) == ((), 0, None)


def test_decommissioning_empties_the_current_version():
    ready = succeed(Status(), ONE)
    assert summary(fail(ready, ONE, UNWANTED)) == ("decommission-requested", None, ONE, ONE)
    gone = succeed(ready, ONE, UNWANTED)
    assert summary(gone) == ("decommissioned", ONE, None, None)
    assert summary(succeed(gone, TWO)) == ("ready", None, TWO, None)


def test_the_backoff_doubles_to_a_limit_and_starts_anew_for_other_work():
    status, waits = Status(), []
    for _ in range(9):
        status = fail(status, ONE)
        waits.append((status.retry_at - NOW).total_seconds() / 60)
    assert waits == [5, 10, 20, 40, 80, 160, 320, 360, 360]
    assert fail(status, TWO).failures == fail(status, ONE, UNWANTED).failures == 1


def test_a_status_is_read_as_it_was_written(tmp_path):
    store, status = Store(tmp_path), fail(succeed(Status(), ONE), TWO)
    with store.claimed("a"):
        store.write("a", status)
        with pytest.raises(Busy), store.claimed("a"):
            pass
    assert store.read("a") == status and store.read("a").next_version.commit == "c2"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format": 2}, "has format 2"),
        ({"failures": "many"}, "damaged"),
        ({"next_version": 7}, "damaged"),
        ({"identity": {"name": "a", "hosts": "b"}}, "damaged"),
    ],
)
def test_a_status_that_cannot_be_trusted_is_refused(tmp_path, change, words):
    store = Store(tmp_path)
    with store.claimed("a"):
        store.write("a", Status())
    path = store.folder("a") / "status.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(SlipwayError, match=words):
        store.read("a")
