"""A run that is killed anywhere is finished by the same command.

SLIPWAY_KILL_ROUNDS is the number of kills for each operation, and SLIPWAY_KILL_SEED chooses their points.
"""

import os
import random
import signal
import subprocess
import threading
import time

import pytest
from harness import workloads
from harness.inspection import existing
from harness.lab import ROOT

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "2", "--workers", "1")
ROUNDS = int(os.environ.get("SLIPWAY_KILL_ROUNDS", "1"))
SEED = os.environ.get("SLIPWAY_KILL_SEED", "slipway")
# A kill comes a moment after one of these tasks has begun, so that its place does not depend on the machine's speed.
POINTS = {
    "site": ["Send keys", "Send programs", "Install packages", "container runtime", "Run the etcd member",
             "Run the API server", "Let new kubelets join", "Run the kubelet", "Label and certify", "Run CoreDNS"],
    "join": ["Send keys", "Send programs", "container runtime", "Join as a learner", "Join as a learner",
             "Run the etcd member", "Run the API server", "Run the kubelet", "Label and certify", "Run CoreDNS"],
    "delete": ["Cordon the nodes", "Run the kubelet", "Run CoreDNS", "Publish cluster DNS", "End the pods",
               "Remove the etcd members", "Delete the Nodes", "Remove etcd and its data", "Remove all else",
               "Update the host's record"],
}  # fmt: skip


def kill_and_repeat(lab, round_number, playbook, **variables):
    points = random.Random(f"{SEED} {playbook}").sample(POINTS[playbook], len(POINTS[playbook]))
    point, delay = points[round_number % len(points)], random.Random(f"{SEED} {playbook} {round_number}").random()
    delay *= 3 if point == "Join as a learner" else 1
    command = lab.command(playbook, **variables)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT, start_new_session=True) as run:
        limit = threading.Timer(600, run.terminate)
        limit.start()
        reached = any(line.startswith("TASK") and point in line for line in run.stdout)
        limit.cancel()
        assert reached, f"{playbook} ended before the task {point!r}"
        time.sleep(delay)
        os.killpg(run.pid, signal.SIGKILL)
    print(f"killed {playbook} {delay:.1f} s into {point!r}")
    lab.play(playbook, **variables)


@pytest.mark.parametrize("round_number", range(ROUNDS))
def test_a_killed_deploy_join_and_delete_are_finished(lab, round_number):
    lab.power("replace", "cp1", "cp2", "w1")
    lab.arrange(control_plane=["cp1"], worker=["w1"])
    kill_and_repeat(lab, round_number, "site")
    assert lab.ready_nodes() == {"cp1", "w1"}
    lab.kubectl("create", "secret", "generic", "kept", "--from-literal=word=kept")

    lab.arrange(control_plane=["cp1", "cp2"], worker=["w1"])
    kill_and_repeat(lab, round_number, "join", nodes="cp2")
    assert lab.etcd_members("cp2") == ["cp1", "cp2"]
    assert lab.ready_nodes() == {"cp1", "cp2", "w1"}

    kill_and_repeat(lab, round_number, "delete", nodes="cp1")
    assert lab.etcd_members("cp2") == ["cp2"]
    homes = ["/var/lib/slipway", "/var/lib/etcd", "/etc/kubernetes"]
    assert [existing(lab, host, *homes) for host in ("cp1", "cp2")] == [[], homes]
    lab.arrange(control_plane=["cp2"], worker=["w1"])
    assert not lab.play("site").changed
    assert lab.ready_nodes() == {"cp2", "w1"}
    assert lab.get("secret", "kept")["data"]
    workloads.prove_pods(lab, "w1", "cp2")
