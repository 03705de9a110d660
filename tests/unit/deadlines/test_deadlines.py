from types import SimpleNamespace

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.run import deadlines
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.deadlines import Allowance, Deadlines, Limits
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.run_state import RunState


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(steady=0, wall=5000, monotonic=lambda: clock.steady, time=lambda: clock.wall)
    monkeypatch.setattr(deadlines, "time", clock)
    return clock


@pytest.fixture
def ask(tmp_path, clock):
    """Each task asks from a worker of its own, which shares only the folder."""

    def ask(at, phase, task=300, run=1000):
        clock.steady = at
        return Deadlines(RunState(tmp_path), Limits(run, {"etcd": 100, "dns": 100})).allowance(phase, task)

    return ask


def test_the_nearest_deadline_wins_and_is_named(ask):
    assert ask(0, None) == Allowance(300, "task", "the task's timeout (300 s)")
    assert ask(10, "etcd") == Allowance(100, "phase", "the deadline of the phase etcd (100 s)")
    assert ask(950, "dns") == Allowance(50, "run", "slipway_deadline (1000 s)")


def test_each_phase_starts_with_its_first_task_and_ends_at_zero(ask):
    assert [ask(at, "etcd").seconds for at in (50, 110, 200)] == [100, 40, 0]
    assert ask(200, "dns").seconds == 100
    assert ask(200, "nodes").level == "task"


def test_the_run_is_blamed_when_its_phase_is_over_too(ask):
    ask(0, "etcd")
    assert ask(2000, "etcd").level == "run"


def test_a_limit_that_is_learned_later_counts_from_the_start(ask):
    ask(0, None, run=None)
    assert ask(900, None).seconds == 100


def test_setting_the_wall_clock_moves_no_deadline(ask, clock):
    ask(0, "etcd")
    clock.wall += 86400
    assert ask(1, "etcd").seconds == 99


def test_the_journal_has_each_start_once_and_then_the_planned_limit(ask, clock, tmp_path):
    ask(0, "etcd", run=None)
    clock.wall += 7
    ask(7, "etcd", run=None)
    Deadlines(RunState(tmp_path), Limits(60)).announce_run(operation="site")
    assert RunState(tmp_path).appended("journal") == [
        {"kind": "run", "started": 5000, "limit": None},
        {"kind": "phase", "started": 5000, "limit": 100, "name": "etcd"},
        {"kind": "run", "started": 5000, "limit": 60, "operation": "site"},
    ]
