"""A run that is killed anywhere is finished by the same command, even if that is killed in its turn.

A cluster goes through its whole life until there have been SLIPWAY_KILLS kills. SLIPWAY_KILL_SEED chooses their points.
"""

import os

import pytest
from harness import workloads
from harness.inspection import existing
from harness.killing import finish_despite_kills

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "2", "--workers", "1")
KILLS = int(os.environ.get("SLIPWAY_KILLS", "10"))
SEED = os.environ.get("SLIPWAY_KILL_SEED", "slipway")
# Of the steps of one life.
SHARE = min(0.7, KILLS / 100)
MOST_LIVES = 3 + KILLS // 50


def live(lab, seed):
    kills = {}

    def survive(playbook, **variables):
        kills[playbook] = len(finish_despite_kills(lab, playbook, seed, SHARE, **variables))

    lab.power("replace", "cp1", "cp2", "w1")
    lab.arrange(control_plane=["cp1"], worker=["w1"])
    survive("site")
    assert lab.ready_nodes() == {"cp1", "w1"}
    lab.kubectl("create", "secret", "generic", "kept", "--from-literal=word=kept")

    lab.arrange(control_plane=["cp1", "cp2"], worker=["w1"])
    survive("join", nodes="cp2")
    assert lab.etcd_members("cp2") == ["cp1", "cp2"]
    assert lab.ready_nodes() == {"cp1", "cp2", "w1"}

    survive("delete", nodes="cp1")
    assert lab.etcd_members("cp2") == ["cp2"]
    homes = ["/var/lib/slipway", "/var/lib/etcd", "/etc/kubernetes"]
    assert [existing(lab, host, *homes) for host in ("cp1", "cp2")] == [[], homes]
    lab.arrange(control_plane=["cp2"], worker=["w1"])
    assert not lab.play("site").changed
    assert lab.ready_nodes() == {"cp2", "w1"}
    assert lab.get("secret", "kept")["data"]
    workloads.prove_pods(lab, "w1", "cp2")
    return kills


def test_killed_runs_are_finished(lab):
    total = 0
    for life in range(MOST_LIVES):
        kills = live(lab, f"{SEED} {life}")
        print(f"Kills: {kills}")
        if (total := total + sum(kills.values())) >= KILLS:
            break
    assert total >= KILLS
