"""Backups of a cluster whose etcd has a host of its own: an upgrade, the way back, and the way back from that."""

import pytest
from harness import backups

pytestmark = pytest.mark.full

LAB_OPTIONS = ("--control-plane", "1", "--etcd", "1", "--workers", "0")


def version(lab):
    return lab.ssh("cp1", "kube-apiserver --version").rpartition("v")[2]


def test_an_upgrade_is_undone_and_redone_with_only_the_hosts_passphrase(lab):
    lab.play("site", kubernetes_version="1.33.4", backup_passphrase="words")
    lab.play("site", kubernetes_version="1.34.3")
    (name,) = backups.held(lab, "cp1", "before-upgrade")
    lab.kubectl("create", "secret", "generic", "later", "--from-literal=word=kept")

    run = lab.play("restore", backup_file=name, confirm="slipway", kubernetes_version="1.33.4")
    assert (version(lab), "later" in lab.kubectl("get", "secrets")) == ("1.33.4", False)
    (kept,) = backups.held(lab, "etcd1")
    assert backups.held(lab, "cp1") == [kept, name] and name.endswith(".enc") and kept.endswith(".enc")

    backups.undo(run)
    assert (version(lab), lab.get("secret", "later")["data"]) == ("1.34.3", {"word": "a2VwdA=="})
