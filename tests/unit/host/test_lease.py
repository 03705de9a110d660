import os
import subprocess
import sys
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.records import lease
from ansible_collections.slipway.k8s.plugins.plugin_utils.run import controller_process

NOW = datetime(2026, 1, 1, tzinfo=UTC)
FIRST, SECOND = (controller_process.holder(os.getpid(), operation, NOW) for operation in ("site", "delete"))


@pytest.fixture
def clock(monkeypatch):
    stored, clock = {}, SimpleNamespace(now=1000.0)
    monkeypatch.setattr(lease, "state", SimpleNamespace(load=stored.get, save=stored.__setitem__))
    monkeypatch.setattr(lease, "time", SimpleNamespace(time=lambda: clock.now))
    return clock


def test_a_lease_runs_out_by_the_hosts_clock_and_its_holder_can_renew_it(clock):
    assert lease.load() is None
    lease.take(FIRST, 60, seen="")
    clock.now += 100
    assert lease.load()["remaining"] == 0
    lease.take(FIRST, 60, seen="")
    clock.now += 20
    assert lease.load()["remaining"] == 40


def test_a_run_that_was_planned_before_another_began_is_out_of_date(clock):
    lease.take(FIRST, 60, seen="")
    with pytest.raises(SlipwayError, match=r"is working on .* site by"):
        lease.take(SECOND, 60, seen="")
    lease.release(FIRST)
    with pytest.raises(SlipwayError, match="has worked on"):
        lease.take(SECOND, 60, seen="")


def test_a_run_whose_lease_was_taken_over_cannot_release_it(clock):
    lease.take(FIRST, 60, seen="")
    lease.take(SECOND, 60, seen=FIRST["id"])
    lease.release(FIRST)
    assert (lease.load()["holder"], lease.load()["remaining"]) == (SECOND, 60)


def test_only_a_process_of_this_controller_is_known_to_be_dead():
    with subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE) as run:
        holder = controller_process.holder(run.pid, "site", NOW)
        assert not controller_process.is_dead(holder)
        assert controller_process.is_dead({**holder, "start": "an earlier process with its id"})
    assert controller_process.is_dead(holder)
    assert not controller_process.is_dead({**holder, "space": "another machine"})
