import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.history import Budget, Task
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.verdicts import (
    Outcome,
    judge_phase,
    judge_run,
    judge_task,
    judge_unstarted,
)

NOT, OWN = "NodeDeadlineNotExceed", "NodeDeadlineExceed"
PARENT, OMITTED = "ParentNodeDeadlineExceed", "NodeDeadlineOmitted"
NOW = 100
PASSED, AHEAD = Budget(0, 50), Budget(0, 500)


def task(ended=10, **fields):
    return Task("host", "name", "action", started=1, ended=ended, **fields)


def stopped(level, worked=True, **fields):
    return task(cause="failed", stopped_by=level, worked=worked, **fields)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (task(), ("succeeded", NOT, None)),
        (task(budget=AHEAD), ("succeeded", NOT, None)),
        (task(budget=PASSED), ("succeeded", OMITTED, None)),
        (task(ended=50.1, budget=PASSED), ("succeeded", OMITTED, None)),
        (task(cause="failed", budget=PASSED), ("failed", OMITTED, None)),
        (task(skipped=True), ("skipped", NOT, None)),
        (task(cause="unreachable"), ("unreachable", NOT, None)),
        (task(cause="unreachable", handling="ignored"), ("ignored", NOT, None)),
        (task(cause="failed", handling="rescued"), ("rescued", NOT, None)),
        (task(details={"ignored_errors": ["busy"]}), ("ignored", NOT, None)),
        (task(cause="failed", details={"ignored_errors": ["busy"]}), ("failed", NOT, None)),
        (stopped("task"), ("timed_out", OWN, None)),
        (stopped("task", handling="ignored"), ("ignored", OWN, None)),
        (task(stopped_by="task", worked=True), ("ignored", OWN, None)),
        (stopped("phase", budget=PASSED), ("timed_out", PARENT, "phase etcd")),
        (stopped("run"), ("timed_out", PARENT, "run")),
        (stopped("run", worked=False), ("not_started", PARENT, "run")),
        (task(ended=None, budget=AHEAD), ("interrupted", NOT, None)),
        (task(ended=None, budget=PASSED), ("interrupted", OWN, None)),
    ],
)
def test_task(given, expected):
    assert judge_task(given, "etcd", NOW, Outcome.INTERRUPTED) == expected


@pytest.mark.parametrize(
    ("tasks", "budget", "cut", "expected"),
    [
        ([task()], AHEAD, None, ("succeeded", NOT, None)),
        ([task()], PASSED, None, ("succeeded", OMITTED, None)),
        ([task(), task(ended=60, skipped=True)], PASSED, None, ("succeeded", OMITTED, None)),
        ([task(ended=60)], PASSED, None, ("succeeded", OWN, None)),
        ([task(skipped=True)], Budget(), None, ("skipped", NOT, None)),
        ([task(cause="failed", handling="rescued")], AHEAD, None, ("succeeded", NOT, None)),
        ([task(), stopped("task")], AHEAD, None, ("failed", NOT, None)),
        ([task(), stopped("phase", worked=False)], PASSED, None, ("timed_out", OWN, None)),
        ([stopped("phase"), stopped("run", worked=False)], PASSED, None, ("timed_out", OWN, None)),
        ([stopped("run")], AHEAD, None, ("timed_out", PARENT, "run")),
        ([task(skipped=True), stopped("run", worked=False)], AHEAD, None, ("not_started", PARENT, "run")),
        ([task(ended=None)], AHEAD, Outcome.UNFINISHED, ("unfinished", NOT, None)),
    ],
)
def test_phase(tasks, budget, cut, expected):
    assert judge_phase(tasks, budget, NOW, cut) == expected


@pytest.mark.parametrize(
    ("tasks", "budget", "cut", "expected"),
    [
        ([], Budget(), None, ("succeeded", NOT, None)),
        ([task()], PASSED, None, ("succeeded", OMITTED, None)),
        ([task(cause="unreachable", handling="ignored")], AHEAD, None, ("succeeded", NOT, None)),
        ([task(cause="unreachable")], AHEAD, None, ("failed", NOT, None)),
        ([stopped("phase", handling="ignored")], AHEAD, None, ("failed", NOT, None)),
        ([task(), stopped("run", worked=False)], PASSED, None, ("timed_out", OWN, None)),
        ([task()], AHEAD, Outcome.INTERRUPTED, ("interrupted", NOT, None)),
    ],
)
def test_run(tasks, budget, cut, expected):
    assert judge_run(tasks, budget, NOW, cut) == expected


@pytest.mark.parametrize(
    ("phase", "run", "expected"),
    [(False, False, (NOT, None)), (False, True, (PARENT, "run")), (True, True, (PARENT, "phase etcd"))],
)
def test_unstarted_work_names_the_nearest_expired_parent(phase, run, expected):
    assert judge_unstarted("etcd", phase_expired=phase, run_expired=run) == ("not_started", *expected)
