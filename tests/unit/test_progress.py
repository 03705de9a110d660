import dataclasses

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.progress import CLUSTER, Failure, Progress
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.run_state import RunState

HOSTS = ["cp1", "w1", "w2"]


def steps(*names, halts=False):
    return {name: {"arguments": {}, "reasons": [], "halts": halts, "best_effort": False} for name in names}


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
        {"nodes": HOSTS, "closing": HOSTS, "undo": HOSTS[1:], "driver": ["cp1"], "lessors_in_play": ["cp1"]},
    )
    return progress


def test_a_step_is_the_hosts_own_or_else_the_clusters(progress):
    assert (progress.due("w1", "worker").owner, progress.due("w1", "verify").owner) == ("w1", CLUSTER)
    assert progress.due("w1", "etcd") is progress.due("stranger", "worker") is None
    assert (progress.driver("addons", "verify"), progress.driver("addons")) == (["cp1"], [])


def test_a_worker_that_fails_drops_out_and_the_rest_go_on(progress):
    progress.fail(progress.due("w1", "worker"), "no disk")
    assert progress.hosts("nodes") == ["cp1", "w2"]
    assert progress.hosts("undo") == progress.hosts("closing") == ["w1"]
    assert progress.due("w1", "worker") is None
    assert progress.due("w1", "undo") and progress.due("w1", "verify")
    assert progress.failures() == [Failure("w1", "worker", "no disk")]


def test_after_a_halt_only_the_closing_steps_run(progress):
    progress.fail(progress.due("cp1", "worker"), "no disk")
    assert (progress.hosts("nodes"), progress.hosts("lessors_in_play")) == ([], ["cp1"])
    assert progress.due("w2", "worker") is progress.due("w2", "verify") is None
    assert progress.driver("release") == ["cp1"]


def test_leftovers_are_reported_but_stop_nothing(progress):
    progress.leave(progress.due("cp1", "worker"), ["a", "b"])
    assert progress.failures() == [Failure("cp1", "worker", "left behind: a; b")]
    assert progress.hosts("nodes") == HOSTS


def test_only_a_success_counts_as_done(progress):
    progress.succeed(progress.due("w1", "undo"))
    progress.succeed(progress.due("w2", "worker"))
    progress.fail(progress.due("w2", "undo"), "busy")
    assert progress.done_with("undo") == {"w1"}


def test_a_step_without_an_outcome_is_unfinished_unless_it_was_cancelled(progress):
    progress.succeed(progress.due("cp1", "worker"))
    progress.blame("w1", "worker", "not Ready")
    assert progress.unfinished() == ["w2", CLUSTER]
    progress.cancel("verify")
    assert progress.unfinished() == ["w2"]


def test_a_second_plan_inherits_nothing(progress):
    progress.fail(progress.due("cp1", "worker"), "no disk")
    progress.publish({"cp1": steps("etcd"), CLUSTER: {}}, {"etcd": ["cp1"]})
    assert (progress.hosts("etcd"), progress.hosts("nodes"), progress.failures()) == (["cp1"], [], [])
    assert progress.due("w1", "worker") is None


@pytest.mark.parametrize("proved", [False, True])
def test_a_canary_that_fails_before_its_proof_halts_the_run(progress, proved):
    progress.assign("canary", ["w1"])
    if proved:
        progress.succeed(dataclasses.replace(progress.due("w1", "worker"), name="proof"))
    progress.blame("w1", "nodes", "not Ready")
    assert progress.halted != proved
