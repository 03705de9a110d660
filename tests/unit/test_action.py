"""What surrounds every step: its slice of the plan, its deadline and its outcome. No module runs here."""

import itertools
import multiprocessing
import os
import signal
import time

import pytest
from ansible.errors import AnsibleConnectionFailure
from ansible.parsing.dataloader import DataLoader
from ansible.playbook.play_context import PlayContext
from ansible.playbook.task import Task
from ansible.plugins.loader import connection_loader
from ansible.template import Templar
from ansible_collections.slipway.k8s.plugins.action.step import ActionModule
from ansible_collections.slipway.k8s.plugins.module_utils.components import worker
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.entry import Call
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.reconciler import Reconciler
from ansible_collections.slipway.k8s.plugins.module_utils.tasks import components
from ansible_collections.slipway.k8s.plugins.plugin_utils.actions import base
from ansible_collections.slipway.k8s.plugins.plugin_utils.actions.carrier import Carrier
from ansible_collections.slipway.k8s.plugins.plugin_utils.declarations import Step
from ansible_collections.slipway.k8s.plugins.plugin_utils.report import history
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.deadlines import OUTER_DEADLINE, STOP_FILE
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.progress import Progress
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.run_state import RunState


def step(**fields):
    return {"arguments": {}, "reasons": ["install it"], "halts": False, "best_effort": False, **fields}


@pytest.fixture
def progress(tmp_path, monkeypatch):
    state = RunState(tmp_path / "run")
    monkeypatch.setattr(RunState, "current", lambda: state)
    monkeypatch.setattr(base.gc, "freeze", lambda: None)
    own = {
        "worker": step(arguments={"version": "1", "name": "w1"}),
        "network": step(),
        "etcd": step(halts=True),
        "clean": step(best_effort=True),
        "uncordon": step(closing=True),
    }
    Progress(state).publish({"w1": own, "w2": {"worker": step()}}, {})
    state.put({}, "limits")
    return Progress(state)


def run(work, *names, check_mode=False, variables=None, secret=False, **given):
    class Probe(ActionModule):
        def work(self, _arguments):
            declared = (Step(name, name.title(), "nodes", worker, work, given, secret=secret) for name in names)
            return self._take_part([(each, self.progress.due("w1", each.name)) for each in declared])

    task = Task()
    task.action, task.args, task.check_mode = "ansible.builtin.ping", {}, check_mode
    context, loader = PlayContext(), DataLoader()
    connection = connection_loader.get("local", context)
    action = Probe(task, connection, context, loader, Templar(loader), None)
    return action.run(task_vars={"inventory_hostname": "w1", "_slipway_task": {"phase": "nodes"}, **(variables or {})})


def succeed(_action, given):
    return {"changed": False, "given": given}


def raising(error):
    def work(_action, _given):
        raise error

    return work


def test_a_step_gets_the_plans_arguments_under_the_declarations_own(progress):
    result = run(succeed, "worker", version="2")
    assert result["given"] == {"version": "2", "name": "w1"}
    assert (result["changed"], result["reasons"]) == (False, ["install it"])
    assert progress.done_with("worker") == {"w1"}


def test_in_check_mode_the_plans_reasons_count_as_a_change(progress):
    assert run(succeed, "worker", check_mode=True)["changed"]


def test_a_step_with_keys_does_nothing_without_no_log(progress):
    assert "needs `no_log: true`" in run(raising(AssertionError()), "worker", secret=True)["msg"]


def test_of_several_components_those_before_the_one_that_fails_are_done(progress):
    run(raising(SlipwayError("no route", steps_done=1)), "worker", "network")
    assert (progress.done_with("worker"), [each.step for each in progress.failures()]) == ({"w1"}, ["network"])


@pytest.mark.parametrize(
    ("fails_at", "titles"),
    [
        (None, ["Worker", "Network", "Etcd"]),
        (1, ["Worker"]),
        (2, ["Worker", "Network"]),
        (0, ["Worker; Network; Etcd"]),
    ],
)
def test_the_history_learns_when_each_component_of_a_call_began(progress, monkeypatch, fails_at, titles):
    begun = []

    class Slow:
        def __init__(self, call, *_more):
            self.reconciler = Reconciler(call.deadline)
            self.finish = self.reconciler.result

        def begin(self):
            begun.append(time.time())
            time.sleep(0.1)
            if len(begun) == fails_at:
                raise SlipwayError("it broke")

    def on_host(action, function, arguments):
        if fails_at == 0:
            raise SlipwayError("The host has gone silent.")
        return base.as_result(lambda: function(Call(arguments, True, False, action.deadline)))

    monkeypatch.setattr(components, "Change", Slow)
    monkeypatch.setattr(Carrier, "call_function", on_host)
    assert "step_seconds" not in run(None, "worker", "network", "etcd")
    records, told = RunState.current().appended("journal"), history.History(0.0)
    told.enter_phase("nodes")
    task = told.start(records[0]["task"], history.Task("w1", "All three", "step", 0.0))
    for record in records:
        told.absorb(record)
    assert [title for title, _started in task.starts] == titles
    assert all(real <= noted + 0.01 for real, (_title, noted) in zip(begun[1:], task.starts[1:], strict=True))
    assert all(later - earlier >= 0.09 for (_a, earlier), (_b, later) in itertools.pairwise(task.starts))


@pytest.mark.parametrize(("name", "halts"), [("worker", False), ("etcd", True)])
@pytest.mark.parametrize("error", [SlipwayError("it broke"), OSError("it broke")])
def test_a_failure_ends_the_host_and_if_the_step_says_so_the_run(progress, name, halts, error):
    result = run(raising(error), name)
    assert result["failed"] and "it broke" in result["msg"]
    assert [(each.owner, each.step) for each in progress.failures()] == [("w1", name)]
    assert progress.due("w1", "clean") is None
    assert (progress.due("w2", "worker") is None) == halts
    assert not run(succeed, "uncordon").get("failed")


@pytest.mark.parametrize(("killed_in", "taken"), [(None, 3), ("start", 0), ("worker", 1)])
def test_a_worker_that_outlives_its_run_starts_no_further_step(progress, killed_in, taken):
    forking, names = multiprocessing.get_context("fork"), ["worker", "network", "uncordon"]
    answers, answer = forking.Pipe(duplex=False)

    def reach(point):
        if point == killed_in:
            os.kill(playbook := os.getppid(), signal.SIGKILL)
            Deadline(30).wait("the kill", lambda: "it lives" if os.getppid() == playbook else None)

    def task():
        begun = []

        def work(action, _given):
            begun.append(action.step.name)
            reach(action.step.name)
            return {"changed": False}

        reach("start")
        for name in names:
            if progress.due("w1", name):
                run(work, name)
        answer.send(begun)

    def playbook():
        (worker := forking.Process(target=task)).start()
        worker.join(60)

    (main := forking.Process(target=playbook)).start()
    assert answers.poll(60) and answers.recv() == names[:taken]
    main.join(60)
    assert main.exitcode == (-signal.SIGKILL if killed_in else 0)


def test_a_lost_connection_is_recorded_and_left_to_ansible(progress):
    with pytest.raises(AnsibleConnectionFailure):
        run(raising(AnsibleConnectionFailure("no route")), "worker")
    assert "The connection was lost" in progress.failures()[0].message


@pytest.mark.parametrize("error", [SlipwayError("it broke"), AnsibleConnectionFailure("it broke")])
def test_a_best_effort_step_only_notes_its_failure(progress, error):
    result = run(raising(error), "clean")
    assert not result.get("failed") and "it broke" in result["ignored_errors"][0]
    assert not progress.has_failed("w1")


@pytest.mark.parametrize(
    ("variables", "arguments", "seconds"),
    [
        ({}, {}, 300),
        ({"slipway_task_timeout": "1m"}, {}, 60),
        ({"slipway_task_timeout": "1m"}, {"timeout": "2m"}, 120),
        ({}, {"ready_seconds": 60}, 360),
        ({"limits": {"run": 30}}, {}, 30),
        ({"limits": {"phases": {"nodes": 20}}}, {}, 20),
    ],
)
def test_the_nearest_deadline_is_the_steps(progress, variables, arguments, seconds):
    RunState.current().put(variables.get("limits", {}), "limits")
    result = run(lambda action, _: {"left": action.deadline.remaining()}, "worker", variables=variables, **arguments)
    assert seconds - 10 < result["left"] <= seconds


def test_after_the_runs_deadline_only_a_closing_step_starts(progress, monkeypatch):
    monkeypatch.setenv(OUTER_DEADLINE, str(time.time() - 1))
    result = run(raising(AssertionError()), "clean")
    assert (result["failed"], result["deadline"], progress.halted) == (True, "run", True)
    assert not run(succeed, "uncordon").get("failed")


def test_after_a_request_to_stop_only_a_closing_step_starts(progress, monkeypatch, tmp_path):
    monkeypatch.setenv(STOP_FILE, str(tmp_path))
    assert run(raising(AssertionError()), "worker")["stopped"] and progress.halted
    assert not run(succeed, "uncordon").get("failed")


def test_a_limit_that_is_no_duration_is_named(progress):
    assert "timeout is 'soon', but" in run(succeed, "worker", timeout="soon")["msg"]
