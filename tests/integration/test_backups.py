"""Backups among several hosts: through a lost quorum, a killed restore, a deleted host and a new one."""

import os
import re
import signal
import subprocess

import pytest
from harness import backups
from harness.backups import FOLDER, held
from harness.inspection import assert_as_portrayed, portrait
from harness.lab import ROOT, eventually

pytestmark = pytest.mark.full

LAB_OPTIONS = ("--control-plane", "3", "--workers", "0")
SERVERS = ("cp1", "cp2", "cp3")
PASSPHRASE = "backup"  # a word that results have too
ENCRYPTION = "/etc/kubernetes/encryption-config.yaml"


@pytest.fixture(scope="module", autouse=True)
def bare(lab):
    portraits = {host: portrait(lab, host) for host in SERVERS}
    lab.play("site")
    return portraits


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    for name in ("TMPDIR", "ANSIBLE_LOCAL_TEMP"):
        monkeypatch.setenv(name, str(tmp_path))
    return tmp_path


def test_a_backup_without_room_fails_and_needs_attention(lab):
    backups.assert_daily(lab, *SERVERS)
    lab.ssh("cp2", f"mkdir -p -m 700 {FOLDER}; mount -t tmpfs -o size=64k tmpfs {FOLDER}")
    lab.ssh("cp2", f'! systemctl start slipway-backup && test -z "$(ls {FOLDER})"')
    run = lab.fail("status", saying=["cp2: backup-schedule: the last backup failed", "Make room"])
    assert "cp1: backup-schedule" not in run.text
    lab.ssh("cp2", f"umount {FOLDER}; systemctl reset-failed slipway-backup")


def test_a_killed_restore_without_quorum_keeps_what_it_replaces_and_is_undone(lab, temporary):
    name = backups.run_timers_job(lab, "cp2")
    lab.kubectl("create", "secret", "generic", "later", "--from-literal=word=kept")
    for host in SERVERS:
        lab.ssh(host, f"echo >> {ENCRYPTION}")
    edited = lab.ssh("cp1", f"sha256sum {ENCRYPTION}")
    lab.ssh("cp2", "systemctl stop etcd")
    lab.ssh("cp3", "systemctl stop etcd; truncate --size=5000 /var/lib/etcd/member/snap/db")

    variables = {"backup_file": name, "confirm": "slipway"}
    with backups.no_open_archive_in(temporary):
        command = lab.command("restore", **variables)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=ROOT, start_new_session=True) as killed:
            try:
                eventually(lambda: lab.ssh("cp1", "ls -d /var/lib/etcd/member.before-restore-*"), "the swap")
            finally:
                os.killpg(killed.pid, signal.SIGKILL)
        (kept,) = held(lab, "cp1", "before-restore")
        digest = lab.ssh("cp1", f"sha256sum {FOLDER}/{kept}")
        run = lab.play("restore", **variables)
    assert held(lab, "cp1", "before-restore") == held(lab, "cp2", "before-restore") == [kept]
    assert lab.ssh("cp1", f"sha256sum {FOLDER}/{kept}") == digest
    assert re.fullmatch(r"member\s+member.before-restore-\w+.kept", lab.ssh("cp3", "ls /var/lib/etcd"))
    assert "later" not in lab.kubectl("get", "secrets")
    assert lab.ssh("cp1", f"sha256sum {ENCRYPTION}") != edited

    backups.undo(run)
    assert lab.get("secret", "later")["data"] == {"word": "a2VwdA=="}
    assert [lab.ssh(host, f"sha256sum {ENCRYPTION}") for host in SERVERS] == [edited] * 3


def test_a_command_is_withheld_until_the_archives_are_encrypted(lab):
    variables = {"backup_command": ["cp", "--target-directory", "/run"], "backup_schedule": "yearly"}
    lab.fail("site", saying="systemd says", backup_schedule="dayly")
    lab.fail("site", saying=["The run is incomplete", *backups.BOTH_WAYS], **variables)
    assert backups.schedule(lab, "cp1") == "*-01-01 00:00:00"
    assert backups.run_timers_job(lab, "cp1") not in lab.ssh("cp1", "ls /run")
    lab.play("site", backup_passphrase=PASSPHRASE, **variables)


def test_under_awx_the_hosts_keep_a_backup(lab, tmp_path, monkeypatch):
    lab.play("backup", backup_file=str(tmp_path / "elsewhere"), backup_passphrase=PASSPHRASE)
    assert not held(lab, "cp1", "requested")
    monkeypatch.setenv("AWX_PRIVATE_DATA_DIR", str(tmp_path))
    run = lab.play("backup", backup_file=str(tmp_path), backup_passphrase=PASSPHRASE)
    (name,) = held(lab, "cp1", "requested")
    assert f"cp1 keeps its copy: {FOLDER}/{name}" in run.text
    assert held(lab, "cp2", "requested") == [name]
    # Neither the file nor the passphrase is needed any more.
    assert "restore the backup of" in lab.play("restore", "--check", backup_file=name, confirm="slipway").text


def test_a_deleted_hosts_newest_backups_stay_and_its_successor_is_like_the_others(lab, temporary):
    kinds = ("scheduled", "requested", "before-restore")
    backups.run_timers_job(lab, "cp1")
    newest = {held(lab, "cp1", kind)[-1] for kind in kinds}
    with backups.no_open_archive_in(temporary):
        lab.play("delete", nodes="cp1")
    assert all(newest <= set(held(lab, host)) for host in ("cp2", "cp3"))
    lab.play("join", nodes="cp1")
    assert backups.schedule(lab, "cp1") == "*-01-01 00:00:00"
    backups.assert_backs_up_encrypted(lab, "cp1", PASSPHRASE)
    assert held(lab, "cp1", "scheduled")[-1] in lab.ssh("cp1", "ls /run")


def test_never_is_remembered(lab):
    lab.play("site", backup_schedule="never")
    assert not lab.play("site").changed
    assert [backups.schedule(lab, host) for host in SERVERS] == [""] * 3


def test_cleanup_names_the_backups_first_and_leaves_nothing(lab, bare):
    names = [name for host in SERVERS for name in held(lab, host)]
    plan, removal, _rest = lab.play("cleanup", confirm="slipway").text.partition("End the pods and remove the services")
    assert removal and names and all(name in plan for name in names)
    assert_as_portrayed(lab, bare)
