import dataclasses

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.declarations import CLUSTER, FAILURE
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.progress import DueStep, Failure, Progress
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.run_state import RunState

CLOSING = {"undo": FAILURE, "release": "lease", "uncordon": "drain"}


def steps(*names, halts=False):
    plain = {"arguments": {}, "reasons": [], "halts": halts, "best_effort": False}
    return {name: {**plain, "closing": name in CLOSING, "after": CLOSING.get(name, "")} for name in names}


@pytest.fixture
def progress(tmp_path):
    progress = Progress(RunState(tmp_path))
    progress.publish(
        {
            "cp1": steps("worker", halts=True),
            "w1": steps("worker", "undo"),
            "w2": steps("worker", "undo"),
            CLUSTER: steps("verify", "release", halts=True),
        },
        {"lessors": ["cp1"]},
    )
    progress.begin(DueStep("lease", CLUSTER, {}, [], halts=True, best_effort=False))
    return progress


def test_a_step_is_due_only_for_its_owner(progress):
    assert progress.due("w1", "worker") and progress.due(CLUSTER, "verify")
    assert progress.due("w1", "verify") is progress.due("w1", "etcd") is progress.due("stranger", "worker") is None


def test_a_worker_that_fails_drops_out_and_the_rest_go_on(progress):
    progress.fail(progress.due("w1", "worker"), "no disk")
    assert progress.due("w1", "worker") is progress.due("w2", "undo") is None
    assert progress.due("w1", "undo") and progress.due("w2", "worker") and progress.due(CLUSTER, "verify")
    assert progress.failures() == [Failure("w1", "worker", "no disk")]


def test_a_step_that_guards_a_batch_outlives_its_owners_failure_but_not_a_halt(progress):
    own = steps("credentials", "renew_lease")
    own["renew_lease"]["guards_batch"] = True
    progress.publish({"w1": own}, {})
    progress.fail(progress.due("w1", "credentials"), "no answer")
    assert progress.due("w1", "renew_lease")
    progress.halt()
    assert progress.due("w1", "renew_lease") is None


def test_after_a_halt_only_the_closing_steps_run(progress):
    progress.fail(progress.due("cp1", "worker"), "no disk")
    assert progress.due("w2", "worker") is progress.due(CLUSTER, "verify") is None
    assert progress.due(CLUSTER, "release")


def test_only_a_node_whose_drain_has_begun_is_uncordoned(progress):
    progress.publish({host: steps("drain", "uncordon", halts=True) for host in ("w1", "w2")}, {})
    progress.begin(drain := progress.due("w1", "drain"))
    progress.fail(drain, "a budget")
    assert [bool(progress.due(host, "uncordon")) for host in ("w1", "w2")] == [True, False]


def test_leftovers_are_reported_but_stop_nothing(progress):
    progress.leave(progress.due("cp1", "worker"), ["a", "b"])
    assert progress.failures() == [Failure("cp1", "worker", "left behind: a; b")]
    assert progress.due("cp1", "worker")


def test_only_a_success_counts_as_done(progress):
    progress.succeed(progress.planned("w1", "undo"))
    progress.succeed(progress.due("w2", "worker"))
    progress.fail(progress.planned("w2", "undo"), "busy")
    assert progress.done_with("undo") == {"w1"}


def test_a_step_without_an_outcome_is_unfinished_unless_it_was_cancelled(progress):
    progress.succeed(progress.due("cp1", "worker"))
    progress.blame("w1", "worker", "not Ready")
    assert progress.unfinished() == ["w2", CLUSTER]
    progress.cancel("verify")
    assert progress.unfinished() == ["w2"]


def test_a_second_plan_inherits_nothing(progress):
    progress.fail(progress.due("cp1", "worker"), "no disk")
    progress.publish({"cp1": steps("etcd"), CLUSTER: {}}, {})
    assert (bool(progress.due("cp1", "etcd")), progress.assigned("lessors"), progress.failures()) == (True, [], [])
    assert progress.due("w1", "worker") is None


@pytest.mark.parametrize("proved", [False, True])
def test_a_canary_that_fails_before_its_proof_halts_the_run(progress, proved):
    progress.assign("canaries", ["w1"])
    if proved:
        progress.succeed(dataclasses.replace(progress.due("w1", "worker"), name="proof"))
    progress.blame("w1", "nodes", "not Ready")
    assert progress.halted != proved
