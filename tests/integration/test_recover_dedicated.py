"""`recover` for an etcd with hosts and a folder of its own, from a member that hangs, and the fence after a restore."""

import json

import pytest
from harness import backups, recovery
from harness.killing import kill_at
from harness.lab import OUTPUT, eventually

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--etcd", "3", "--workers", "0")
MEMBERS = ["etcd1", "etcd2", "etcd3"]


def test_a_recovery_that_is_killed_again_and_again_ends_with_the_hung_members_data(lab):
    lab.set(etcd_data_dir="/data/etcd", backup_passphrase="words")
    lab.play("site")
    lab.make_etcd_leader("etcd3")
    lab.kubectl("create", "secret", "generic", "kept", "--from-literal=word=kept")
    lab.ssh("etcd3", "systemctl kill --signal=STOP etcd")
    lab.power("stop", "etcd1", "etcd2")
    lab.power("replace", "etcd2")

    confirm = "slipway,etcd1"
    with recovery.explained(lab, "etcd2", "etcd3"):
        kill_at(lab, "Keep a copy of the newest data", 0.7, "recover", confirm=confirm)
        kill_at(lab, "Update the host's record", 0, "recover", confirm=confirm)
        lab.fail("site", saying="Run `recover` again")
        run = lab.play("recover", confirm=confirm)
    assert "finish the recovery" in run.text and "Keep etcd1 off" in run.text
    assert lab.etcd_members("etcd2") == ["etcd2", "etcd3"]
    assert lab.get("secret", "kept")["data"] == {"word": "a2VwdA=="}
    assert lab.address("etcd1") not in lab.ssh("cp1", "systemctl cat kube-apiserver")
    assert lab.ssh("etcd3", "ls /data/etcd") == "member"


def test_the_kept_copy_restores_and_a_member_that_the_restore_missed_stops_itself(lab):
    name = backups.held(lab, "etcd3", "before-restore")[-1]
    lab.kubectl("create", "configmap", "later")
    lab.power("stop", "etcd2")
    lab.arrange(control_plane=["cp1"], etcd=["etcd3"])
    assert "Keep etcd1, etcd2 off" in lab.play("restore", backup_file=name, confirm="slipway").text
    assert lab.get("secret", "kept")["data"] and "later" not in recovery.config_maps(lab)

    lab.power("start", "etcd1", "etcd2")
    lab.arrange(control_plane=["cp1"], etcd=MEMBERS)
    with recovery.explained(lab, *MEMBERS):
        for host in ("etcd1", "etcd2"):
            eventually(lambda host=host: lab.ssh(host, "ls /data/etcd/member/outdated-*"), f"the fence of {host}", 30)
            eventually(lambda host=host: recovery.states(lab, host, "etcd") == {"inactive"}, f"{host} to stop", 20)
        lab.play("site")
    assert lab.etcd_members("etcd1") == MEMBERS
    assert "later" not in recovery.config_maps(lab)


def test_status_names_an_alarm(lab):
    pki, own = "/etc/kubernetes/pki/etcd", recovery.header(lab, "etcd2")["member_id"]
    body = json.dumps({"action": "ACTIVATE", "memberID": str(own), "alarm": "CORRUPT"})
    script = f"""
import ssl, urllib.request
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.load_verify_locations("{pki}/ca.crt")
context.load_cert_chain("{pki}/healthcheck-client.crt", "{pki}/healthcheck-client.key")
urllib.request.urlopen("https://127.0.0.1:2379/v3/maintenance/alarm", b'{body}', 10, context=context)
"""
    lab.ssh("etcd2", "python3", stdin=script)
    lab.fail("status", saying="etcd2: etcd has raised the alarm CORRUPT")
    assert json.loads((OUTPUT / "status.json").read_text())["hosts"][1]["etcd"]["alarms"]

    # As the manual says.
    lab.ssh("etcd2", "systemctl stop etcd; mv /data/etcd/member /data/etcd/member.corrupt")
    eventually(lambda: lab.etcdctl("etcd1", "alarm disarm") is not None, "a leader", 30)
    lab.play("site")
    assert lab.etcd_members("etcd2") == MEMBERS
