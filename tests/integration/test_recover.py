"""Two of three control-plane hosts are lost: first for good, and then only for a while."""

import time

import pytest
from harness import backups, recovery, workloads
from harness.killing import kill_at
from harness.lab import eventually

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "3", "--workers", "1")
MEMBERS = ["cp1", "cp2", "cp3"]


def backends(lab):
    return lab.ssh("w1", "awk '$1 == \"server\" { print $2 }' /etc/slipway/local-proxy.cfg").split()


def test_it_refuses_while_the_hosts_see_a_quorum_that_the_controller_does_not(lab):
    lab.play("site")
    cut = f"ip daddr {{ {lab.address('cp2')}, {lab.address('cp3')} }} tcp dport 22 reject with tcp reset"
    lab.run("nft", f"table inet cut {{ chain out {{ type filter hook output priority 0; {cut}; }}; }}")
    try:
        lab.fail("recover", confirm="slipway,cp2,cp3", saying=["etcd has a quorum", "does not reach cp2, cp3"])
    finally:
        lab.run("nft", "delete table inet cut")


def test_two_bare_replacements_get_every_write_that_the_survivor_held(lab):
    # The leader holds all that was acknowledged.
    lab.make_etcd_leader("cp1")
    with workloads.writing([f"{lab.address('cp1')}:6443"], "before") as written:
        time.sleep(5)
        lab.power("stop", "cp2", "cp3")
    lab.power("replace", "cp2", "cp3")
    old, running = recovery.header(lab, "cp1"), lab.pids("cp1")["cp1", "etcd"]

    with recovery.explained(lab, *MEMBERS):
        saying = ["recover etcd from the data of cp1", "Any write that only cp2, cp3 had is lost"]
        checked = lab.play("recover", "--check", confirm="slipway")
        assert all(words in checked.text for words in saying)
        assert (lab.pids("cp1")["cp1", "etcd"], recovery.header(lab, "cp1")) == (running, old)
        assert not lab.ssh("cp2", "ls /var/lib/slipway", check=False)

        kill_at(lab, "Join as a learner", 2, "recover", confirm="slipway")
        assert "finish the recovery" in lab.play("recover", confirm="slipway").text
        assert lab.etcd_members("cp2") == MEMBERS
        workloads.assert_none_lost(lab, written, server="cp3")
    new = recovery.header(lab, "cp3")
    assert new["cluster_id"] != old["cluster_id"] and new["revision"] > old["revision"] + 10**6
    assert len(backups.held(lab, "cp1", "before-restore")) == 1
    assert lab.ready_nodes() == {*MEMBERS, "w1"}


def test_members_that_do_not_answer_must_be_named_and_are_then_used_by_nobody(lab):
    lab.power("stop", "cp1", "cp2")
    lab.fail("recover", confirm="slipway", saying="slipway_confirm=slipway,cp1,cp2")
    with recovery.explained(lab, "cp3"):
        assert "Keep cp1, cp2 off" in lab.play("recover", confirm="slipway,cp1,cp2").text
    assert lab.etcd_members("cp3") == backends(lab) == ["cp3"]
    lab.kubectl("create", "configmap", "of-the-new")


def test_old_members_that_return_stop_themselves_once_they_reach_a_current_one(lab):
    lab.power("cut", "cp3")
    lab.power("start", "cp1", "cp2")
    eventually(lambda: lab.kubectl("create", "configmap", "of-the-old", server="cp1"), "a quorum of their own")
    old = recovery.header(lab, "cp1")
    lab.fail("site", saying=["cp3: etcd has no quorum without these", "`recover`"])

    lab.power("heal", "cp3")
    with recovery.explained(lab, *MEMBERS):
        for host in ("cp1", "cp2"):
            eventually(lambda host=host: recovery.states(lab, host, "etcd") == {"inactive"}, f"{host} to stop", 20)
        assert "active" not in recovery.states(lab, "cp1", "kube-apiserver", "kube-controller-manager")
        assert recovery.header(lab, "cp3")["revision"] > old["revision"]
        lab.power("reboot", "cp2")
        eventually(lambda: recovery.states(lab, "cp2", "slipway-etcd-fence") == {"active"}, "the fence", 30)
        assert lab.ssh("cp2", "systemctl show --value -p ExecMainPID etcd kube-apiserver").split() == ["0", "0"]


def test_site_joins_them_again_without_their_data(lab):
    with recovery.explained(lab, *MEMBERS):
        lab.play("site")
    assert lab.etcd_members("cp1") == backends(lab) == MEMBERS
    held = recovery.config_maps(lab, server="cp1")
    assert {"before-0", "of-the-new"} <= held and "of-the-old" not in held
    assert not lab.play("site").changed
