"""Two clusters with the default name on one controller, a killed run, and pods that have no controller."""

import os
import signal
import subprocess

import pytest
from harness import workloads
from harness.inspection import secrets_in
from harness.lab import OUTPUT, ROOT, eventually

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "2", "--workers", "1")
USUAL = OUTPUT / "admin.conf"


def test_a_second_cluster_leaves_the_files_of_the_first(lab):
    lab.arrange(control_plane=["cp1"], worker=["w1"])
    lab.play("site")
    first = USUAL.read_text()
    lab.arrange(control_plane=["cp2"])
    own = OUTPUT / f"cluster-{lab.address('cp2')}"
    assert f"this one's files are in {own}" in lab.play("site", api_access="host").text
    assert USUAL.read_text() == first
    assert "cp2" in lab.kubectl("get", "nodes", f"--kubeconfig={own}/admin.conf")
    assert not lab.ssh("cp2", "grep -rls 'PRIVATE KEY' /tmp /var/tmp /root /home", check=False)
    lab.play("cleanup", confirm="slipway")
    lab.arrange(control_plane=["cp1"], worker=["w1"])


def test_the_next_run_removes_the_secrets_of_a_killed_one(lab, tmp_path, monkeypatch):
    def secrets():
        return [path for path in tmp_path.rglob("*") if path.is_file() and secrets_in(path.read_text("latin-1"))]

    for name in ("TMPDIR", "ANSIBLE_LOCAL_TEMP"):
        monkeypatch.setenv(name, str(tmp_path))
    hold = {"definition": workloads.deployment("never", 1)}
    hold["definition"]["spec"]["template"]["spec"]["nodeSelector"] = {"no": "where"}
    with subprocess.Popen(lab.command("site", addons=[hold]), cwd=ROOT, stdout=subprocess.DEVNULL):
        eventually(lambda: lab.get("deployment", "never"), "the run waits for its addon")
        (folder,) = tmp_path.glob("ansible-local-*")
        pid = int(folder.name.removeprefix("ansible-local-")[:-8])
        for each in (pid, *lab.run("pgrep", "-P", pid).stdout.split()):
            os.kill(int(each), signal.SIGKILL)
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
