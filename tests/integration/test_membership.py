"""One control-plane host grows to three, and each of them leaves or dies, while a client writes."""

import json
import subprocess

import pytest
from harness import node_rights, workloads
from harness.inspection import assert_as_portrayed, mentions, portrait
from harness.lab import ROOT, eventually, restarted

LAB_OPTIONS = ("--spare", "1")
SERVERS = ("cp1", "cp2", "cp3")
WORKERS = ("w1", "w2")
ON_W2 = json.dumps({"spec": {"nodeName": "w2"}})


@pytest.fixture(scope="module")
def bare(lab):
    return {host: portrait(lab, host) for host in ("cp1", "spare1")}


def servers(lab):
    return [f"{lab.address(host)}:6443" for host in SERVERS]


def hook(tmp_path, text, **fields):
    script = tmp_path / f"hook{len(list(tmp_path.iterdir()))}.sh"
    script.write_text(f"#!/bin/sh\n{text}\n")
    return {"script": str(script), "operations": ["join", "delete"], **fields}


def assert_gone(lab, host, staying):
    server = staying[0]
    assert lab.etcd_members(server) == sorted(staying)
    record = {f"/var/lib/slipway/revocations/{name}.json" for name in ("authorization", "deleted")}

    def forgets(other):
        assert set(mentions(lab, other, host, lab.address(host))) == (record if other in staying else set())
        return True

    for other in (*staying, *WORKERS):
        eventually(lambda other=other: forgets(other), f"{other} names {host} only as deleted", 40)

    def objects_forget():
        listed = lab.kubectl("get", "nodes,endpointslices", "--all-namespaces", "--output=json", server=server)
        assert f'"{host}"' not in listed and f'"{lab.address(host)}"' not in listed
        return True

    eventually(objects_forget, f"no object names {host}", 40)


def test_the_control_plane_grows_from_one_host_to_three(lab, bare):
    lab.arrange(control_plane=["cp1"], worker=WORKERS)
    lab.play("site")
    workloads.prove_pods(lab, *WORKERS)
    before = lab.pids("cp1")
    lab.arrange(control_plane=SERVERS, worker=WORKERS)
    with workloads.writing(servers(lab), "grow") as written:
        lab.play("join", nodes="cp2, cp3")
    workloads.assert_none_lost(lab, written)
    assert lab.etcd_members("cp3") == list(SERVERS)
    assert lab.ready_nodes() == {*SERVERS, *WORKERS}
    assert ("cp1", "etcd") not in restarted(before, lab.pids("cp1"))
    assert all(lab.address(host) in lab.ssh("w1", "cat /etc/slipway/local-proxy.cfg") for host in SERVERS)
    assert not lab.play("site").changed


def test_a_removal_needs_a_target_that_can_go(lab):
    lab.fail("delete", saying="slipway_nodes is not set", nodes="")
    lab.fail("delete", saying="cp, which is neither in the inventory nor in the cluster", nodes="cp")
    lab.fail("delete", saying="the last control-plane host cannot be deleted", nodes=list(SERVERS))
    lab.ssh("cp3", "systemctl stop etcd")
    lab.fail("delete", saying="cp1: without these etcd would have no quorum, since cp3 is down", nodes="cp1")
    lab.ssh("cp3", "systemctl start etcd")
    eventually(lambda: lab.kubectl("get", "--raw=/readyz", server="cp3") == "ok", "cp3 serves again")


def test_the_first_host_and_etcd_leader_leaves_and_comes_back(lab, bare):
    lab.make_etcd_leader("cp1")
    with workloads.writing(servers(lab), "first") as written:
        assert "Remove from the inventory, or `site` will bring them back: cp1" in lab.play("delete", nodes="cp1").text
        assert_gone(lab, "cp1", ["cp2", "cp3"])
        assert_as_portrayed(lab, {"cp1": bare["cp1"]})
        lab.play("site")
    workloads.assert_none_lost(lab, written)
    assert lab.etcd_members("cp1") == list(SERVERS)


@pytest.mark.full
def test_a_dead_host_is_removed_and_replaced(lab):
    with workloads.writing(servers(lab), "dead") as written:
        lab.power("stop", "cp2")
        lab.arrange(control_plane=["cp3", "cp1"], worker=WORKERS)
        assert "is a member of the cluster but not in the inventory" in lab.play("site", "--check").text
        lab.play("delete", nodes="cp2")
        assert_gone(lab, "cp2", ["cp1", "cp3"])
        lab.power("replace", "cp2")
        lab.arrange(control_plane=["cp2", "cp3", "cp1"], worker=WORKERS)
        lab.play("site")
    workloads.assert_none_lost(lab, written)
    assert lab.etcd_members("cp2") == list(SERVERS)
    assert lab.ready_nodes() == {*SERVERS, *WORKERS}
    workloads.reaches(lab, "client", "server")


@pytest.mark.full
def test_a_member_that_comes_back_bare_is_rejoined(lab):
    with workloads.writing(servers(lab), "bare") as written:
        lab.power("replace", "cp1")
        lab.play("site")
    workloads.assert_none_lost(lab, written, server="cp1")
    assert lab.etcd_members("cp1") == list(SERVERS)
    assert lab.ready_nodes() == {*SERVERS, *WORKERS}


def test_a_failed_worker_is_returned_to_bare_and_stops_no_other(lab, bare, tmp_path):
    lab.arrange(control_plane=SERVERS, worker=[*WORKERS, "spare1"])
    sleeper = hook(tmp_path, "setsid sleep 987 &\nsleep 987", type="prehook", roles=["worker"], timeout="2s")
    later = hook(tmp_path, "touch /later", type="prehook")
    lab.ssh("w1", "systemctl stop kube-proxy")
    causes = ["was killed at its timeout of 2 s", "spare1: prehooks"]
    lab.fail("site", saying=causes, hooks=[sleeper, later], clean_failed_hosts="true")
    assert lab.ssh("w1", "systemctl is-active kube-proxy") == "active"
    assert_as_portrayed(lab, {"spare1": bare["spare1"]})


def test_a_worker_joins_with_limit_and_is_owed_its_posthook(lab, tmp_path):
    before = lab.pids(*SERVERS, *WORKERS)
    posthook = hook(tmp_path, "test -e /go && echo $EGGO_OPERATOR >> /ran", type="posthook")
    lab.fail("site", "--limit", "spare1", saying="ended with status 1", hooks=[posthook])
    assert "spare1" in lab.ready_nodes()
    assert all(lab.address(host) in lab.ssh("spare1", "cat /etc/slipway/local-proxy.cfg") for host in SERVERS)
    lab.ssh("spare1", "touch /go")
    run = lab.play("join", nodes="spare1", hooks=[posthook])
    assert (run.changed, run.tasks("w1")) == ({"spare1"}, [])
    assert not lab.play("site", hooks=[posthook]).changed
    assert lab.ssh("spare1", "cat /ran; rm /ran /go") == "join"
    assert lab.pids(*SERVERS, *WORKERS) == before


def test_a_drain_respects_a_budget_and_keeps_a_second_run_out(lab, bare, tmp_path):
    workloads.start_pod(lab, "guarded", "spare1")
    lab.kubectl("create", "poddisruptionbudget", "guard", "--selector=app=guarded", "--min-available=1")
    command = lab.command(
        "delete", nodes="spare1", drain_force=True, phase_deadlines={"drain": "20s"}, output_dir=str(tmp_path)
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, cwd=ROOT) as first:
        eventually(lambda: lab.get("node", "spare1")["spec"].get("unschedulable"), "the cordon")
        holder = json.loads(lab.ssh("cp1", "cat /var/lib/slipway/lease.json"))["holder"]
        lab.fail("site", saying=["Another run holds this cluster's lease: delete by", f"process {holder['pid']}"])
        output = " ".join(first.communicate(timeout=120)[0].split())
    assert first.returncode
    assert "pod default/guarded" in output and "disruption budget guard" in output
    assert not lab.get("node", "spare1")["spec"].get("unschedulable")

    lab.kubectl("delete", "poddisruptionbudget", "guard")
    run = lab.play("delete", nodes="spare1", drain_force=True, hooks=[hook(tmp_path, "exit 3", type="prehook")])
    assert any(task["outcome"] == "ignored" for task in run.tasks("spare1"))
    assert "spare1" not in lab.kubectl("get", "nodes")
    assert_as_portrayed(lab, {"spare1": bare["spare1"]})


def test_a_dead_worker_is_deleted_and_a_dead_cluster_is_not_called_well(lab, tmp_path):
    lab.arrange(control_plane=SERVERS, worker=WORKERS)
    kept, before = node_rights.keep_credentials(lab, "w2", tmp_path), lab.pids(*SERVERS)
    lab.power("stop", "w2")
    lab.play("delete", nodes="w2", drain_force=True)
    assert "w2" not in lab.kubectl("get", "nodes")
    assert lab.pids(*SERVERS) == before
    lab.arrange(control_plane=["w2"])
    lab.fail("status", saying="w2: not reached")
    node_rights.assert_refused(lab, kept, *SERVERS)


def test_the_deleted_worker_is_booted_and_stays_out_until_it_is_joined(lab):
    lab.power("start", "w2")
    node_rights.assert_stays_out(lab, "w2")
    assert "takes no pod" in lab.run("kubectl", "run", "late", "--image=x", f"--overrides={ON_W2}", check=False).stderr
    lab.arrange(control_plane=SERVERS, worker=WORKERS)
    lab.play("join", nodes="w2")
    node_rights.give_a_secret(lab, "w2")
