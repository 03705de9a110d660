"""A highly available cluster is upgraded, gets new CAs, and is restored onto other hosts, while clients are served."""

import shutil

import pytest
from harness import workloads
from harness.lab import OUTPUT, eventually

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--spare", "2")
SERVERS = ("cp1", "cp2", "cp3")
WORKERS = ("w1", "w2")
# The new version answers `--version`, starts, and then never serves.
FREEZE = """\
[Service]
ExecStartPost=sh -c 'if kube-apiserver --version | grep -q 1.34; then kill -STOP $MAINPID; fi'
"""


def running(lab, program, hosts):
    """Of the process, not of the file."""
    return [lab.ssh(host, f"/proc/$(pgrep -x {program})/exe --version").split("v")[-1] for host in hosts]


def test_an_upgrade_that_fails_on_the_second_host_stops_and_is_backed_out(lab):
    lab.play("site", kubernetes_version="1.33.4")
    workloads.start_guarded_service(lab)
    lab.ssh(
        "cp2",
        "cd /etc/systemd/system; mkdir kube-apiserver.service.d; cat > $_/x.conf; systemctl daemon-reload",
        stdin=FREEZE,
    )
    lab.entries["cp2"]["slipway_task_timeout"] = "30s"
    lab.arrange(control_plane=SERVERS, worker=WORKERS)
    with workloads.served(lab, SERVERS, "stopped"):
        causes = ["waiting for kube-apiserver to be healthy", "rolled back to its previous files and is healthy"]
        lab.fail("site", saying=causes, kubernetes_version="1.34.3")
        assert running(lab, "kube-apiserver", SERVERS) == ["1.34.3", "1.33.4", "1.33.4"]
        del lab.entries["cp2"]["slipway_task_timeout"]
        lab.arrange(control_plane=SERVERS, worker=WORKERS)
        lab.fail("site", saying="Set slipway_kubernetes_version to the one to finish with, or to go back to")
        lab.play("site", kubernetes_version="1.33.4")
    assert running(lab, "kube-apiserver", SERVERS) == ["1.33.4"] * 3
    assert all("before-upgrade" in lab.ssh(host, "ls /var/lib/slipway/backups") for host in SERVERS)


def test_an_upgrade_fails_no_request(lab):
    lab.ssh("cp2", "rm -r /etc/systemd/system/kube-apiserver.service.d; systemctl daemon-reload")
    lab.kubectl("patch", "pdb", "web", "--patch", '{"spec": {"minAvailable": 2}}')
    assert "disruption budget web" in lab.play("site", "--check", kubernetes_version="1.34.3").text
    lab.kubectl("patch", "pdb", "web", "--patch", '{"spec": {"minAvailable": 1}}')
    lab.kubectl("cordon", "cp1")
    with workloads.served(lab, SERVERS, "upgrade"):
        lab.play("site", kubernetes_version="1.34.3")
    assert running(lab, "kube-apiserver", SERVERS) + running(lab, "kubelet", [*SERVERS, *WORKERS]) == ["1.34.3"] * 8
    assert [node["metadata"]["name"] for node in lab.get("nodes")["items"] if node["spec"].get("unschedulable")] == [
        "cp1"
    ]
    lab.fail("site", saying="the cluster runs 1.34.3 and cannot go back", kubernetes_version="1.33.4")


def test_a_rotation_fails_no_request(lab):
    old = lab.ssh(
        "cp1", "cd /etc/kubernetes/pki; cp admin.crt admin.key /srv; sha256sum ca.crt etcd/ca.crt front-proxy-ca.crt"
    )
    workloads.start_api_client(lab)
    with workloads.served(lab, SERVERS, "rotation"):
        lab.play("rotate_ca", confirm="slipway")
    new = lab.ssh("cp1", "cd /etc/kubernetes/pki; sha256sum ca.crt etcd/ca.crt front-proxy-ca.crt")
    assert set(old.splitlines()).isdisjoint(new.splitlines())
    as_before = "--client-certificate /srv/admin.crt --client-key /srv/admin.key"
    assert "Unauthorized" in lab.ssh(
        "cp1", f"kubectl --kubeconfig /etc/kubernetes/admin.conf {as_before} get --raw /api 2>&1", check=False
    )
    assert set(lab.kubectl("logs", "deployment/once").splitlines()) == {"ok"}


def test_a_backup_is_restored_onto_other_hosts(lab, tmp_path):
    lab.kubectl("create", "secret", "generic", "kept", "--from-literal=word=kept")
    lab.play("backup", backup_file=str(tmp_path), backup_plaintext=True)
    (archive,) = tmp_path.iterdir()
    lab.power("stop", "cp1", "cp2")
    lab.power("replace", "cp3")
    shutil.rmtree(OUTPUT)
    lab.arrange(control_plane=["cp3", "spare1", "spare2"], worker=WORKERS)
    lab.fail("site", saying="Use `restore`")
    lab.play("restore", backup_file=str(archive), confirm="slipway")
    assert lab.get("secret", "kept")["data"] == {"word": "a2VwdA=="}
    assert lab.etcd_members("spare1") == ["cp3", "spare1", "spare2"]
    assert {node["metadata"]["name"] for node in lab.get("nodes")["items"]} == {"cp3", "spare1", "spare2", *WORKERS}
    eventually(lambda: len(lab.ready_nodes()) == 5, "all nodes are Ready")
    workloads.prove_pods(lab, *WORKERS)
    assert not lab.play("site").changed
