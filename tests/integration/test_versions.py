"""A cluster with etcd 3.5 and containerd 1.7 goes to today's versions under load, is restored, and goes back."""

import json
import re

import pytest
from harness import backups, programs, workloads
from harness.lab import OUTPUT, eventually

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--workers", "0")
SERVERS = ("cp1", "cp2", "cp3")
SERIES = {"etcd": "3.6", "containerd": "2.3", "runc": "1.5", "cni_plugins": "1.9", "coredns": "1.14"}
UNSET = {f"{project}_version": "" for project in ("kubernetes", *SERIES)} | {"pause_image": ""}


@pytest.fixture(scope="module", autouse=True)
def new():
    return {f"{project}_version": programs.release(project, series).name for project, series in SERIES.items()}


@pytest.fixture(scope="module", autouse=True)
def stone():
    return programs.release("etcd", "3.5").name


def running(lab, program):
    """The versions of the processes, not of the files."""
    said = (lab.ssh(host, f"/proc/$(pgrep -x {program})/exe --version") for host in SERVERS)
    return {re.search(r"\d+\.\d+\.\d+", text)[0] for text in said}


def cluster_version(lab):
    return json.loads(lab.etcdctl("cp1", "endpoint status --write-out json"))[0]["Status"].get("storageVersion")


def test_newer_programs_on_offer_change_nothing(lab, new):
    run = lab.play("site", kubernetes_version="1.33.4")
    assert "These have ended, and get no more security fixes: kubernetes 1.33 on 2026-06-28" in run.text
    workloads.start_guarded_service(lab)
    assert not lab.play("site", **UNSET).changed
    assert "containerd 1.7 on" in lab.play("status").text
    assert "containerd 1.7 on" in json.loads((OUTPUT / "status.json").read_text())["warnings"][0]
    lab.fail("site", saying="every member must first run 3.5.26", etcd_version=new["etcd_version"])


def test_etcd_goes_by_its_stepping_stone_and_a_flag_that_it_rejects_rolls_it_back(lab, new, stone):
    with workloads.served(lab, SERVERS, "stone"):
        lab.set(etcd_version=stone)
        lab.play("site")
        causes = ["flag provided but not defined: -no-such-flag", "rolled back to its previous files and is healthy"]
        lab.fail("site", saying=causes, etcd_version=new["etcd_version"], etcd_args={"no-such-flag": False})
    assert running(lab, "etcd") == {stone}


def test_all_programs_are_upgraded_and_no_request_fails(lab, new):
    lab.kubectl("create", "configmap", "from-before")
    with workloads.served(lab, SERVERS, "upgrade"):
        lab.set(**new)
        lab.play("site")
    for program in ("etcd", "containerd", "coredns"):
        assert running(lab, program) == {new[f"{program}_version"]}
    eventually(lambda: cluster_version(lab) == "3.6.0", "etcd has converted its data", 30)
    workloads.prove_pods(lab, "cp1", "cp2")
    assert not lab.play("site", **UNSET).changed


def test_kubernetes_is_upgraded_on_them(lab):
    with workloads.served(lab, SERVERS, "kubernetes"):
        lab.play("site", kubernetes_version="1.34.3", drain_force=True)
    assert running(lab, "kubelet") == running(lab, "kube-apiserver") == {"1.34.3"}


def test_a_backup_of_etcd_3_6_is_restored_and_that_is_undone(lab, tmp_path):
    archive = str(tmp_path / "backup")
    lab.kubectl("create", "configmap", "saved")
    lab.play("backup", backup_file=archive, backup_plaintext=True)
    lab.kubectl("create", "configmap", "unsaved")
    run = lab.play("restore", backup_file=archive, confirm="slipway")
    assert {"saved", "unsaved"} & set(lab.kubectl("get", "configmaps").split()) == {"saved"}
    backups.undo(run)
    assert lab.get("configmap", "unsaved")


def test_the_backup_from_before_an_upgrade_is_the_way_back_to_etcd_3_5(lab, stone):
    before_etcd_3_6 = sorted(backups.held(lab, "cp1", "before-upgrade"))[-2]
    lab.set(etcd_version=stone)
    lab.fail("site", saying="cannot go back")
    lab.play("restore", backup_file=before_etcd_3_6, kubernetes_version="1.33.4", confirm="slipway")
    assert running(lab, "etcd") == {stone}
    assert {"from-before", "saved"} & set(lab.kubectl("get", "configmaps").split()) == {"from-before"}
    workloads.prove_pods(lab, "cp2", "cp3")
