"""Two clusters with the default name on one controller, killed runs, pods without a controller, and a forgery."""

import contextlib
import os
import signal
import subprocess
from datetime import UTC, datetime

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import certificates
from harness import workloads
from harness.inspection import found, secrets_in
from harness.lab import OUTPUT, ROOT, call, eventually

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "2", "--workers", "1")
USUAL = OUTPUT / "admin.conf"


def kill_all_below(pid):
    """Each is stopped first, so that none tidies up after another."""
    family = [pid]
    for each in family:
        with contextlib.suppress(ProcessLookupError):
            os.kill(each, signal.SIGSTOP)
        family += map(int, call("pgrep", "-P", str(each), check=False).stdout.split())
    for each in family:
        with contextlib.suppress(ProcessLookupError):
            os.kill(each, signal.SIGKILL)


def test_a_second_cluster_leaves_the_files_of_the_first(lab):
    lab.arrange(control_plane=["cp1"], worker=["w1"])
    lab.play("site")
    first = USUAL.read_text()
    lab.arrange(control_plane=["cp2"])
    own = OUTPUT / f"cluster-{lab.address('cp2')}"
    assert f"this one's files are in {own}" in lab.play("site", api_access="host").text
    assert USUAL.read_text() == first
    assert "cp2" in lab.kubectl("get", "nodes", f"--kubeconfig={own}/admin.conf")
    assert not found("cp2", "grep -rl 'PRIVATE KEY' /tmp /var/tmp /root /home")
    lab.play("cleanup", confirm="slipway")
    lab.arrange(control_plane=["cp1"], worker=["w1"])


def test_the_next_run_removes_the_secrets_of_a_killed_one(lab, tmp_path, monkeypatch):
    def secrets():
        return [path for path in tmp_path.rglob("*") if path.is_file() and secrets_in(path.read_text("latin-1"))]

    for name in ("TMPDIR", "ANSIBLE_LOCAL_TEMP"):
        monkeypatch.setenv(name, str(tmp_path))
    hold = {"definition": workloads.deployment("never", 1)}
    hold["definition"]["spec"]["template"]["spec"]["nodeSelector"] = {"no": "where"}
    with subprocess.Popen(lab.command("site", addons=[hold]), cwd=ROOT, stdout=subprocess.DEVNULL) as run:
        eventually(lambda: lab.get("deployment", "never"), "the run waits for its addon")
        kill_all_below(run.pid)
    assert secrets()
    lab.play("site", addons=[])
    assert not secrets()


def test_every_operation_that_evicts_refuses_to_lose_a_pod(lab):
    workloads.start_pod(lab, "lone", "w1")
    saying = ["Nothing was evicted", "w1: default/lone"]
    assert not lab.fail("delete", saying=saying, nodes="w1").changed
    assert not lab.fail("rotate_ca", saying=saying, confirm="slipway").changed
    assert not lab.fail("reboot", "--limit", "w1", "--check", saying=saying, nodes="all").changed
    assert "default/lone has no controller" in lab.play("reboot", nodes="w1", drain_force=True).text
    assert not lab.get("pods")["items"]


def test_a_cluster_that_is_built_again_takes_the_usual_file(lab):
    first = USUAL.read_text()
    lab.play("cleanup", confirm="slipway")
    lab.arrange(control_plane=["cp2"])
    lab.play("site")
    assert lab.ready_nodes() == {"cp2"}
    assert [path.read_text() for path in OUTPUT.glob("admin-*.conf")] == [first]


def test_a_certificate_that_another_key_has_signed_in_the_cas_name_is_replaced(lab):
    now, path = datetime.now(UTC), "/var/lib/kubelet/pki/kubelet-server-current.pem"
    leaf = certificates.Leaf(path, "ca", "system:node:cp2", ("system:nodes",), ("server",), ("cp2", lab.address("cp2")))
    ca, other_key = lab.ssh("cp2", "cat /etc/kubernetes/pki/ca.crt"), certificates.new_ca("kubernetes", now)[1]
    lab.ssh(
        "cp2", f"cat > {path}; systemctl restart kubelet", stdin="".join(certificates.issue(leaf, ca, other_key, now))
    )
    assert "it is not from this cluster's CA" in lab.play("site").text
    assert lab.kubectl("get", "--raw=/api/v1/nodes/cp2/proxy/healthz") == "ok"


def test_the_next_fleet_pass_uses_the_password_that_a_killed_one_has_generated(lab, tmp_path):
    folder = tmp_path / "clusters/shop"
    folder.mkdir(parents=True)
    own = {"slipway_backup_passphrase": "{{ lookup('password', inventory_dir ~ '/passphrase') }}"}
    variables = {**lab.inventory["all"]["vars"], **lab.defaults, **own}
    groups = {"control_plane": {"hosts": {"cp1": lab.entries["cp1"]}}}
    (folder / "hosts.yml").write_text(yaml.safe_dump({"all": {"vars": variables, "children": groups}}))
    (folder / "cluster.yml").write_text("lifecycle: requested\n")
    fleet = {"fleet_dir": str(folder.parent), "fleet_status_dir": str(tmp_path / "status")}
    with subprocess.Popen(lab.command("fleet", **fleet), cwd=ROOT, stdout=subprocess.DEVNULL) as run:
        eventually(lambda: lab.ssh("cp1", "systemctl is-active etcd"), "the deploy is under way")
        kill_all_below(run.pid)
    (generated,) = [path.read_text().strip() for path in (tmp_path / "status").rglob("passphrase")]
    assert not (folder / "passphrase").exists()
    lab.play("fleet", **fleet)
    assert (folder / "passphrase").read_text().strip() == generated
    assert lab.ssh("cp1", "cat /etc/kubernetes/backup-passphrase") == generated
