"""A first deploy with all of a security team's settings at once, and then its life with their variables forgotten."""

import pytest
from harness import kube_bench, workloads
from harness.inspection import assert_as_portrayed, portrait
from harness.lab import eventually

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "1", "--spare", "1")
OF_CLUSTER = {
    "hardening": "cis",
    "authentication": {"anonymous": {"enabled": False}},
    "audit_policy": {"rules": [{"level": "Metadata", "resources": [{"resources": ["pods"]}]}]},
    "admission": {"plugins": [{"name": "LimitPodHardAntiAffinityTopology"}]},
    "pod_security": {"exemptions": {"namespaces": ["default"]}},
    "dns_hosts": {"git.corp.example": "192.0.2.8"},
    "expose_metrics": True,
}
OF_HOSTS = {
    "files": [{"dest": "/etc/mine/note", "content": "mine\n", "owner": "daemon"}],
    "sysctls": {"net.ipv4.tcp_keepalive_time": 601},
    "containerd_config": {"oom_score": 0},
    "runtime_classes": {"other": {"binary": "runc"}},
    "etcd_data_dir": "/srv/etcd",
}


@pytest.fixture(scope="module")
def bare(lab, tmp_path_factory):
    kube_bench.install(lab, tmp_path_factory.mktemp("kube-bench"))
    return {host: portrait(lab, host) for host in ("cp1", "w1")}


def assert_protected(lab):
    assert [kube_bench.run(lab, host)["FAIL"] for host in kube_bench.TARGETS] == [set(), set()]
    privileged = "run root --image=x --privileged --dry-run=server --namespace=kube-public 2>&1"
    answer = lab.ssh("cp1", f"{kube_bench.AS_ADMIN} kubectl {privileged}", check=False)
    assert 'violates PodSecurity "restricted' in answer
    flags = lab.ssh("cp1", "pgrep -ax kube-apiserver")
    assert "--authentication-config" in flags and "LimitPodHardAntiAffinityTopology" in flags


def test_a_first_deploy_has_them_all(lab, bare):
    lab.arrange(control_plane=["cp1"], worker=["cp1", "w1"])
    lab.set(**OF_CLUSTER, **OF_HOSTS)
    lab.play("site")
    assert not lab.play("site").changed
    workloads.prove_pods(lab, "cp1", "w1")
    assert_protected(lab)


def test_without_the_variables_nothing_changes_and_a_new_host_is_hardened(lab, bare):
    lab.set(**dict.fromkeys({**OF_CLUSTER, **OF_HOSTS}))
    run = lab.play("site")
    assert not run.changed
    assert not [name for name in {**OF_CLUSTER, **OF_HOSTS} if f"slipway_{name} is not set" not in run.text]
    lab.arrange(control_plane=["cp1"], worker=["cp1", "w1", "spare1"])
    lab.play("join", nodes="spare1")
    assert '"seccompDefault": true' in lab.ssh("spare1", "cat /var/lib/kubelet/config.yaml")
    lab.play("delete", nodes="spare1")
    lab.arrange(control_plane=["cp1"], worker=["cp1", "w1"])


def test_cleanup_leaves_nothing_and_a_restore_brings_the_protections_back(lab, bare, tmp_path):
    archive = {"backup_file": str(tmp_path / "backup"), "backup_plaintext": True}
    lab.play("backup", **archive)
    lab.play("cleanup", confirm="slipway")
    assert_as_portrayed(lab, bare)
    assert "get the backup's values" in lab.play("restore", confirm="slipway", **archive).text
    eventually(lambda: lab.ready_nodes() == {"cp1", "w1"}, "both nodes are Ready")
    assert_protected(lab)
