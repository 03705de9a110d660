"""A virtual machine that enforces Debian's SELinux policy, as the balancer and a worker of a container's cluster."""

import json

import pytest
from harness import vms, workloads
from harness.inspection import existing
from harness.lab import eventually

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "0", "--vms", "1", "--selinux")
VIRTUAL_IP = "172.30.0.200"
POLICY = "getenforce; ls -d /var/lib/selinux/default/active/modules/*/*; getsebool -a"
# Debian's policy names this one, but not the folder that it is in.
SPECIAL = "/etc/systemd/system/kubelet.service"


@pytest.fixture(scope="module")
def policy(lab):
    assert lab.ssh("vm1", "getenforce") == "Enforcing"
    return lab.ssh("vm1", POLICY)


@pytest.fixture(scope="module")
def deployed(lab, policy):
    lab.arrange(control_plane=["cp1"], worker=["cp1", "vm1"], loadbalance=["vm1"])
    # Without anonymous requests, HAProxy has a certificate to read.
    lab.set(task_timeout=2 * vms.SECONDS, virtual_ip=VIRTUAL_IP, apiserver_args={"anonymous-auth": False})
    lab.play("site")


def type_of(context):
    return context.split(":")[2]


def mislabelled(lab):
    """By the judgement of restorecon."""
    entries = map(
        json.loads,
        lab.ssh("vm1", "for f in /var/lib/slipway/ledger/*.json; do tr -d '\\n' <$f; echo; done").splitlines(),
    )
    paths = {path for entry in entries for path in (*entry["files"], *entry["directories"])}
    assert SPECIAL in paths
    return lab.ssh("vm1", "restorecon -nv -f -", stdin="".join(f"{path}\n" for path in paths))


def test_haproxy_is_confined_and_serves(lab, deployed):
    assert type_of(lab.ssh("vm1", "ps -o label= -C haproxy")) == "haproxy_t"
    assert lab.kubectl(f"--server=https://{VIRTUAL_IP}:8443", "get", "--raw=/readyz") == "ok"


def test_pods_are_confined_and_talk(lab, deployed):
    workloads.start_pod(lab, "server", "cp1")
    lab.ssh("vm1", "mkdir /srv/data; echo private > /srv/data/file")
    mounts = [{"name": "data", "mountPath": "/data"}, {"name": "ca", "mountPath": "/ca.crt", "subPath": "ca.crt"}]
    volumes = [
        {"name": "data", "hostPath": {"path": "/srv/data"}},
        {"name": "ca", "configMap": {"name": "kube-root-ca.crt"}},
    ]
    container = {**workloads.pod_spec()["containers"][0], "volumeMounts": mounts}
    vms.start_pod(lab, "first", "vm1", containers=[container], volumes=volumes)
    assert type_of(vms.inside(lab, "first", "cat /proc/1/attr/current")) == "container_t"
    assert "Permission denied" in vms.inside(lab, "first", "cat /data/file 2>&1; true")
    assert vms.inside(lab, "first", "cat /var/run/secrets/*/*/namespace") == "default"
    assert "BEGIN CERTIFICATE" in vms.inside(lab, "first", "cat /ca.crt")
    assert lab.kubectl("logs", "first") == "serving"
    vms.assert_talks(lab, "first")


def test_keepalived_follows_haproxy(lab, deployed):
    def holds():
        return VIRTUAL_IP in lab.ssh("vm1", "ip address")

    lab.ssh("vm1", "systemctl stop slipway-haproxy")
    eventually(lambda: not holds(), "the virtual address is given up")
    lab.ssh("vm1", "systemctl start slipway-haproxy")
    eventually(holds, "the virtual address is back")


def test_every_file_has_its_label_and_a_wrong_one_is_mended(lab, deployed):
    assert not mislabelled(lab)
    assert type_of(lab.ssh("vm1", f"stat --format=%C {SPECIAL}")) == "kubernetes_unit_t"
    before = lab.pids("vm1")
    lab.ssh("vm1", "chcon --type=user_tmp_t /usr/local/bin/runc")
    assert "reset the SELinux label of /usr/local/bin/runc" in lab.play("site").text
    assert not mislabelled(lab)
    assert lab.pids("vm1") == before


def test_a_rollback_keeps_the_labels(lab, deployed):
    rolled_back = "kubelet was rolled back to its previous files and is healthy"
    lab.fail("site", "--limit=vm1", saying=rolled_back, kubelet_config={"maxPods": "many"}, kubelet_args={"v": 3})
    assert not mislabelled(lab)


def test_it_all_comes_back_after_a_reboot(lab, deployed):
    vms.reboot_itself(lab, "vm1")
    eventually(lab.ready_nodes, "the API answers through the balancer", vms.SECONDS)
    vms.start_pod(lab, "second", "vm1")
    assert type_of(vms.inside(lab, "second", "cat /proc/1/attr/current")) == "container_t"
    assert lab.ssh("vm1", "getenforce") == "Enforcing"


def test_confinement_is_switched_off_for_new_pods(lab, deployed):
    lab.set(confine_pods=False)
    lab.play("site")
    vms.start_pod(lab, "free", "vm1")
    assert type_of(vms.inside(lab, "free", "cat /proc/1/attr/current")) != "container_t"
    vms.assert_talks(lab, "free")
    unset = lab.play("site", "--check", confine_pods=None)
    assert "vm1: SELinux does not confine the pods there" in unset.text and "restart containerd" not in unset.text


def test_cleanup_leaves_the_policy_as_it_was(lab, policy, deployed):
    lab.play("cleanup", confirm="slipway")
    assert lab.ssh("vm1", POLICY) == policy
    assert not existing(lab, "vm1", "/etc/slipway", "/usr/libexec/keepalived")
