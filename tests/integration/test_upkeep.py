"""A small cluster through expiry, backup, restore, a full etcd, a reboot and a rotation that has to wait."""

import json
import stat

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.steps import DRAIN, UNCORDON
from harness import backups, steps, workloads
from harness.inspection import secrets_in
from harness.lab import OUTPUT, eventually

LAB_OPTIONS = ("--control-plane", "1", "--workers", "1")
PASSPHRASE = "0 {x} 'correct' h\u00f6rse"


@pytest.fixture(scope="module", autouse=True)
def small_etcd(lab):
    lab.set(etcd_args={"quota-backend-bytes": 16 * 2**20})


def current_revision(lab):
    return int(json.loads(lab.kubectl("get", "--raw=/api/v1/configmaps"))["metadata"]["resourceVersion"])


@pytest.mark.full
def test_a_cluster_is_revived_after_all_of_its_certificates_have_expired(lab):
    lab.play("site", certificate_life="150s", renew_certificates=False)
    # Running kubelets would renew theirs for as long as the API server's lasts.
    for host in ("cp1", "w1"):
        lab.ssh(host, "systemctl stop kubelet")
    newest = "/var/lib/kubelet/pki/kubelet-server-current.pem"
    pems = [lab.ssh(host, f"sed -n '/BEGIN CERT/,/END CERT/p' {newest}") for host in ("cp1", "w1")]
    check = ["openssl", "x509", "-noout", "-checkend", "0"]
    expired = "Certificate will expire\n"
    eventually(
        lambda: all(lab.run(*check, stdin=pem, check=False).stdout == expired for pem in pems), "they expire", 200
    )
    assert "certificate has expired" in lab.run("kubectl", "get", "nodes", check=False).stderr
    for host in ("cp1", "w1"):
        lab.ssh(host, "systemctl start kubelet")

    lab.fail("status", saying=["No API server answers", "cp1: etcd:"])
    assert "it has expired" in json.dumps(json.loads((OUTPUT / "status.json").read_text())["hosts"][1]["drift"])
    lab.play("site")
    workloads.prove_pods(lab, "w1", "w1")


def test_with_nothing_set_a_cluster_backs_up_daily_and_gives_out_no_plain_archive(lab, tmp_path):
    lab.play("site")
    backups.assert_daily(lab, "cp1")
    backups.assert_plain_backup_is_refused(lab, tmp_path)
    backups.assert_staleness_needs_attention(lab, "cp1")


def test_scheduled_backups_are_kept_and_copied(lab):
    copy = ["cp", "--target-directory", "/srv"]
    lab.set(backup_schedule="yearly", backup_keep=2, backup_command=copy, backup_passphrase=PASSPHRASE)
    lab.play("site")
    workloads.prove_pods(lab, "w1", "w1")
    assert "slipway-backup.service" in lab.ssh("cp1", "systemctl list-timers")
    lab.ssh("cp1", "for round in 1 2 3; do systemctl start slipway-backup; sleep 1; done")
    assert lab.ssh("cp1", "ls /var/lib/slipway/backups | wc -l; ls /srv/scheduled-*.enc | wc -l").split() == ["2", "3"]
    run = lab.play("status")
    assert not run.changed
    assert "MiB leader" in run.text
    assert json.loads((OUTPUT / "status.json").read_text())["hosts"][0]["last_backup_seconds"] is not None


def test_a_backup_is_restored_in_place_and_a_bad_one_is_refused(lab, tmp_path, monkeypatch):
    archive, temporary = tmp_path / "backup", tmp_path / "temporary"
    temporary.mkdir()
    for name in ("TMPDIR", "ANSIBLE_LOCAL_TEMP"):
        monkeypatch.setenv(name, str(temporary))
    lab.kubectl("create", "secret", "generic", "before", "--from-literal=word=kept")
    with backups.no_open_archive_in(tmp_path):
        output = lab.play("backup", "-vvv", backup_file=str(archive)).output
    assert not backups.held(lab, "cp1", "requested")
    assert stat.S_IMODE(archive.stat().st_mode) == 0o600
    lab.kubectl("delete", "secret", "before")
    revision = int(
        json.loads(lab.kubectl("create", "configmap", "after", "--output=json"))["metadata"]["resourceVersion"]
    )

    before = lab.pids("cp1", "w1")
    (tmp_path / "short").write_bytes(archive.read_bytes()[:-100])
    lab.fail("restore", saying=["is truncated", "slipway_confirm=slipway"], backup_file=str(tmp_path / "short"))
    assert lab.pids("cp1", "w1") == before

    with backups.no_open_archive_in(tmp_path):
        run = lab.play("restore", "-vvv", "--diff", backup_file=str(archive), confirm="slipway")
    output += run.output
    assert not secrets_in(output)
    assert "'correct'" not in output
    assert lab.get("secret", "before")["data"]
    assert "after" not in lab.kubectl("get", "configmaps")
    assert (restored := current_revision(lab)) > revision
    assert lab.ssh("cp1", "ls /var/lib/etcd") == "member"

    backups.undo(run)
    assert "after" in lab.kubectl("get", "configmaps")
    assert "before" not in lab.kubectl("get", "secrets")
    assert current_revision(lab) > restored
    workloads.reaches(lab, "client", "server")


def test_site_brings_back_an_etcd_that_is_out_of_space(lab):
    pki = "/etc/kubernetes/pki/etcd"
    put = f"etcdctl --cacert {pki}/ca.crt --cert {pki}/peer.crt --key {pki}/peer.key put filler"
    lab.ssh("cp1", f"for round in $(seq 40); do head -c 900000 /dev/zero | {put} || break; done")
    assert "NOSPACE" in lab.etcdctl("cp1", "alarm list")
    lab.play("site")
    assert lab.etcdctl("cp1", "alarm list") == ""
    lab.kubectl("create", "configmap", "writable")


def test_a_drain_waits_for_a_restarted_controller_manager_to_lead(lab, task):
    def serving():
        slices = lab.get("endpointslices", "--selector=kubernetes.io/service-name=leaver")["items"]
        return [each for part in slices for each in part["endpoints"] or [] if each["conditions"]["ready"]]

    workloads.start_pod(lab, "leaver", "cp1")
    eventually(serving, "the Service has the pod")
    node = {"kubeconfig": str(OUTPUT / "admin.conf"), "nodes": ["cp1"], "force": True}
    lab.ssh("cp1", "systemctl restart kube-controller-manager")
    assert task("localhost", *steps.call(DRAIN, **node))
    assert not serving()
    assert task("localhost", *steps.call(UNCORDON, **node))


def test_a_drain_that_is_blocked_leaves_no_cordon_and_a_free_one_reboots(lab):
    boot = "cat /proc/sys/kernel/random/boot_id"
    before = lab.ssh("w1", boot)
    lab.kubectl("create", "poddisruptionbudget", "guard", "--selector=app=server", "--min-available=1")
    lab.fail("reboot", saying="disruption budget guard", nodes="w1", drain_force=True, phase_deadlines={"turns": "9s"})
    assert not lab.get("node", "w1")["spec"].get("unschedulable")
    assert lab.ssh("w1", boot) == before

    lab.kubectl("delete", "poddisruptionbudget", "guard")
    lab.play("reboot", nodes="w1", drain_force=True)
    assert lab.ssh("w1", boot) != before
    assert "w1" in lab.ready_nodes()
    assert not lab.get("node", "w1")["spec"].get("unschedulable")


@pytest.mark.full
def test_a_rotation_waits_for_pods_and_for_a_node(lab):
    authorities = "grep -c BEGIN /etc/kubernetes/pki/ca.crt"
    workloads.start_pod(lab, "lone", "w1")
    lab.fail("rotate_ca", saying="default/lone", confirm="slipway")
    lab.kubectl("delete", "pod", "lone")
    lab.ssh("w1", "systemctl stop ssh; pkill -u lab; true")
    lab.fail("rotate_ca", saying="w1: unreachable", confirm="slipway")
    assert lab.ssh("cp1", authorities) == "2"

    lab.power("reboot", "w1")
    lab.play("rotate_ca", confirm="slipway")
    assert lab.ssh("w1", authorities) == "1"
    workloads.prove_pods(lab, "w1", "w1")
    lab.play("status")
