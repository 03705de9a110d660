"""The data of etcd and containerd moves to other disks and back, and no unit runs without its disk."""

import pytest
import yaml
from harness import workloads
from harness.inspection import assert_as_portrayed, existing, portrait
from harness.lab import FOLDER, eventually, restarted

pytestmark = pytest.mark.full

LAB_OPTIONS = ("--control-plane", "3", "--workers", "0")
SERVERS = ("cp1", "cp2", "cp3")
DISK, DATA, IMAGES = "/mnt/fast-1", "/mnt/fast-1/etcd", "/mnt/images"
# The kubelet's is the one other file system of a lab host that can hold overlays.
DISKS = f"""
mkdir -p /srv/disk/lost+found /var/lib/kubelet/disk/lost+found {DISK} {IMAGES}
echo '/srv/disk {DISK} none bind,nofail' >> /etc/fstab
echo '/var/lib/kubelet/disk {IMAGES} none bind,nofail' >> /etc/fstab
systemctl daemon-reload; mount {DISK}; mount {IMAGES}
"""


def set_for(host, **variables):
    (FOLDER / "inventory/host_vars").mkdir(exist_ok=True)
    own = {f"slipway_{name}": value for name, value in variables.items()}
    (FOLDER / f"inventory/host_vars/{host}.yml").write_text(yaml.safe_dump(own))


def assert_runs_on(lab, host, folder):
    assert f" --data-dir={folder} " in lab.ssh(host, "pgrep -a -u etcd -x etcd")
    assert lab.ssh(host, f"stat -c '%U:%G %a' {folder}") == "etcd:etcd 700"
    places = existing(lab, host, "/var/lib/etcd/member*", f"{DISK}/*/member*", "/srv/etcd/member*")
    assert places == [f"{folder}/member"]


@pytest.fixture(scope="module")
def bare(lab):
    for host in SERVERS:
        lab.ssh(host, DISKS)
    yield {host: portrait(lab, host) for host in SERVERS}
    for path in (FOLDER / "inventory/host_vars").glob("cp?.yml"):
        path.unlink()


@pytest.fixture(scope="module", autouse=True)
def cluster(lab, bare):
    set_for("cp3", etcd_data_dir=DATA, containerd_data_dir=IMAGES)
    lab.play("site")
    set_for("cp3")


def test_a_new_host_starts_on_its_disks(lab):
    assert_runs_on(lab, "cp3", DATA)
    assert existing(lab, "cp3", "/var/lib/etcd", "/var/lib/containerd/*") == []
    assert existing(lab, "cp3", f"{IMAGES}/io.containerd.content.v1.content")


def test_a_disk_that_is_not_mounted_foreign_data_and_running_pods_are_refused_together(lab):
    workloads.start_pod(lab, "busy", "cp2")
    lab.ssh("cp1", f"umount {DISK}")
    lab.ssh("cp2", f"mkdir {DATA}; touch {DATA}/theirs")
    causes = [f"{DISK} is not mounted", "it holds theirs", "containers run on /var/lib/containerd"]
    try:
        lab.fail("site", saying=["Nothing was changed", *causes], etcd_data_dir=DATA, containerd_data_dir=IMAGES)
        assert existing(lab, "cp1", f"{DISK}/*") == []
    finally:
        lab.ssh("cp1", f"mount {DISK}")
        lab.ssh("cp2", f"rm -r {DATA}")


def test_etcd_moves_under_writes_and_loses_none(lab):
    lab.set(etcd_data_dir=DATA)
    members, before = lab.etcdctl("cp1", "member list"), lab.pids(*SERVERS)
    with workloads.writing([f"{lab.address(host)}:6443" for host in SERVERS], "moving") as written:
        run = lab.play("site")
    assert f"move the data of etcd from /var/lib/etcd to {DATA}" in run.text
    workloads.assert_none_lost(lab, written)
    print(f"{len(written['acknowledged'])} writes, {len(written['failed'])} failed")
    assert not written["failed"]
    assert lab.etcdctl("cp1", "member list") == members
    after = restarted(before, lab.pids(*SERVERS))
    assert {host for host, unit in after if unit in ("etcd", "containerd")} == {"cp1", "cp2"}
    for host in SERVERS:
        assert_runs_on(lab, host, DATA)


def test_a_run_without_the_variables_changes_nothing(lab):
    lab.set(etcd_data_dir=None)
    run = lab.play("site")
    assert not run.changed
    assert "slipway_etcd_data_dir is not set" in run.text and "slipway_containerd_data_dir is not set" in run.text


def test_no_unit_starts_until_its_disk_is_mounted(lab):
    lab.ssh(
        "cp3", f"systemctl stop etcd containerd; umount {DISK} {IMAGES}; systemctl start --no-block etcd containerd"
    )
    for unit, disk in (("etcd", DISK), ("containerd", IMAGES)):
        log = f"journalctl --unit {unit} --lines 20"
        eventually(lambda log=log, disk=disk: f"{disk} is not mounted" in lab.ssh("cp3", log), f"{unit} waits", 20)
    assert existing(lab, "cp3", f"{DISK}/*", f"{IMAGES}/*") == []
    lab.ssh("cp3", f"mount {DISK}; mount {IMAGES}")
    eventually(lambda: lab.etcdctl("cp3", "endpoint health; ctr version"), "both start by themselves", 40)


def test_a_failed_gate_takes_the_data_back(lab):
    saying = [f"The data of etcd was moved back to {DATA}", "etcd was rolled back to its previous files and is healthy"]
    lab.fail("site", saying=saying, etcd_data_dir="/srv/etcd", etcd_args={"log-level": "loud"})
    for host in SERVERS:
        assert_runs_on(lab, host, DATA)
        assert existing(lab, host, "/srv/etcd") == []


def test_a_move_back_that_is_killed_and_then_meets_a_reboot_is_finished(lab):
    """The same reboot is one of the steps that let containerd's data move."""
    members = lab.etcdctl("cp1", "member list")
    # The copy is whole by then, and does not count yet.
    lab.ssh("cp2", "printf '#!/bin/sh\\nrm $0; kill -9 $PPID\\n' > /usr/local/sbin/sync; chmod +x /usr/local/sbin/sync")
    set_for("cp2", etcd_data_dir=False)
    assert lab.attempt("site").status
    assert len(existing(lab, "cp2", "/var/lib/etcd/member", f"{DATA}/member")) == 2
    lab.kubectl("drain", "cp2", "--force", "--ignore-daemonsets", "--grace-period=1")
    lab.ssh("cp2", "systemctl disable kubelet")
    lab.power("stop", "cp2")
    lab.power("start", "cp2")
    eventually(lambda: "a move is unfinished" in lab.ssh("cp2", "journalctl -u etcd -n 20"), "etcd waits", 30)
    set_for("cp2", etcd_data_dir=False, containerd_data_dir=IMAGES)
    lab.play("site")
    assert_runs_on(lab, "cp2", "/var/lib/etcd")
    assert lab.etcdctl("cp2", "member list") == members


def test_containerd_has_moved_with_its_images(lab):
    assert existing(lab, "cp2", "/var/lib/containerd/*") == []
    assert f"--root={IMAGES}" in lab.ssh("cp2", "pgrep -ax containerd")
    lab.kubectl("uncordon", "cp2")
    workloads.prove_pods(lab, "cp2", "cp3")
    assert not lab.play("site").changed


def test_a_backup_is_restored_into_each_members_folder(lab, tmp_path):
    variables = {"backup_file": str(tmp_path / "backup"), "backup_passphrase": "on other disks"}
    lab.play("backup", **variables)
    lab.kubectl("create", "configmap", "later")
    lab.play("restore", confirm="slipway", **variables)
    stored = lab.kubectl("get", "configmaps")
    assert "moving-1" in stored and "later" not in stored
    for host, folder in (("cp1", DATA), ("cp2", "/var/lib/etcd"), ("cp3", DATA)):
        assert_runs_on(lab, host, folder)


def test_cleanup_empties_the_disks_and_leaves_them_mounted(lab, bare):
    lab.play("cleanup", confirm="slipway")
    assert_as_portrayed(lab, bare)
