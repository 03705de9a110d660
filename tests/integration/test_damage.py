"""Three control-plane hosts and a worker whose state, keys and data are damaged, and whose inventory goes stale."""

import json
import os
import signal
import subprocess
import tarfile

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.steps import CLEAN
from harness import steps
from harness.inspection import assert_as_portrayed, existing, files_with, found, portrait, secrets_in
from harness.lab import ROOT, eventually, restarted

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--workers", "1")
SERVERS = ("cp1", "cp2", "cp3")
HOSTS = (*SERVERS, "w1")
STATE = "/var/lib/slipway"
PKI = "/etc/kubernetes/pki"
ENCRYPTION = "/etc/kubernetes/encryption-config.yaml"
DIGESTS = f"cd {PKI}; sha256sum ca.* sa.* front-proxy-ca.* etcd/ca.* rotation.json {ENCRYPTION}"
MEMBER = "/var/lib/etcd/member"


@pytest.fixture(scope="module")
def bare(lab):
    lab.ssh("w1", "mkdir /etc/containerd; echo '# mine' > /etc/containerd/config.toml")
    return portrait(lab, "w1")


@pytest.fixture(scope="module", autouse=True)
def cluster(lab, bare):
    lab.play("site")
    lab.kubectl("create", "secret", "generic", "kept", "--from-literal=word=kept")


def assert_rebuilt(lab, host, run):
    assert " is damaged (" in run.text
    assert lab.etcd_members(host) == list(SERVERS)
    eventually(lambda: lab.get("secret", "kept", server=host)["data"], f"{host} serves the data")


def test_state_files_and_keys_come_back_from_wherever_they_are_left(lab, tmp_path):
    keys, before = lab.ssh("cp1", DIGESTS), lab.pids(*HOSTS)
    ledger = lab.ssh("w1", f"cat {STATE}/ledger/*.json")
    lab.ssh("w1", f"cd {STATE}; : > ledger/kubelet.json; rm ledger/containerd.json; echo '[]' > hooks.json")
    lab.ssh("w1", f"cd {STATE}; mkdir -p previous/kubelet; echo '{{\"format\": 1}}' > previous/kubelet/index.json")
    lab.ssh("cp1", f": > {STATE}/lease.json; rm {PKI}/ca.key; : > {PKI}/rotation.json")
    lab.ssh("cp2", f"echo '{{\"format\": 1}}' > {STATE}/cluster.json; rm {PKI}/sa.pub {PKI}/rotation.json")
    lab.ssh("cp3", f"rm {STATE}/cluster.json {PKI}/front-proxy-ca.key; echo x > {PKI}/rotation.json")

    output = lab.play("backup", "-vvv", backup_file=str(tmp_path / "backup"), backup_plaintext=True).output
    with tarfile.open(tmp_path / "backup") as archive:
        saved = json.load(archive.extractfile("manifest.json"))["sha256"]
    assert {line.split()[0] for line in keys.splitlines()} == set(saved.values())

    run = lab.play("site", "-vvv")
    assert f"put back {STATE}/ledger/kubelet.json from its copy" in run.text
    assert not secrets_in(output + run.output)
    assert [lab.ssh(host, DIGESTS) for host in SERVERS] == [keys] * 3
    assert lab.ssh("w1", f"cat {STATE}/ledger/*.json") == ledger
    assert lab.pids(*HOSTS) == before
    assert not lab.play("site", "--check").changed


def test_a_stale_entry_costs_the_machine_at_its_address_nothing(lab, task):
    before = lab.pids("w1")
    lab.entries["gone"] = lab.entries["w1"]
    lab.arrange(control_plane=SERVERS, worker=["w1", "gone"])
    lab.fail("delete", saying=["1 problem", "says that it is w1, not gone"], nodes="gone")
    lab.arrange(control_plane=SERVERS, worker=["w1"])
    with pytest.raises(AssertionError, match="says that it is w1, not gone"):
        task("w1", *steps.call(CLEAN, cluster_name="slipway", node_name="gone"))
    assert lab.pids("w1") == before


def test_a_member_with_a_corrupt_database_is_rebuilt_from_the_quorum(lab):
    spoil = f"dd if=/dev/urandom of={MEMBER}/snap/db bs=4096 count=4 conv=notrunc"
    lab.ssh("cp2", f"systemctl kill --signal KILL etcd; systemctl stop etcd; {spoil}; systemctl start etcd")
    digest = lab.ssh("cp2", f"sha256sum < {MEMBER}/snap/db")
    assert_rebuilt(lab, "cp2", lab.play("site"))
    assert lab.ssh("cp2", f"sha256sum < {MEMBER}.removed/snap/db") == digest


def test_a_host_with_damaged_state_is_returned_to_bare(lab, bare):
    lab.ssh("w1", f"cd {STATE}; : > ledger/containerd.json; rm cluster.json")
    lab.play("delete", nodes="w1")
    assert_as_portrayed(lab, {"w1": bare})


def test_a_stopped_member_with_a_corrupt_log_is_rebuilt_and_its_earlier_data_stays(lab):
    spoil = f"for log in {MEMBER}/wal/*.wal; do dd if=/dev/urandom of=$log bs=1 seek=30 count=3000 conv=notrunc; done"
    lab.ssh("cp2", f"systemctl kill --signal KILL etcd; systemctl stop etcd; {spoil}")
    lab.ssh("cp2", f"mkdir -p {MEMBER}.removed; echo earlier > {MEMBER}.removed/mark")
    assert_rebuilt(lab, "cp2", lab.play("site"))
    assert lab.ssh("cp2", f"cat {MEMBER}.removed/mark; cd {MEMBER}.removed-*; ls -d wal").split() == ["earlier", "wal"]


def test_a_member_that_has_started_without_its_data_is_rebuilt(lab):
    lab.make_etcd_leader("cp1")
    lab.ssh("cp3", f"systemctl kill --signal KILL etcd; systemctl stop etcd; rm -r {MEMBER}; systemctl start etcd")
    eventually(lambda: "out of range" in lab.ssh("cp3", "journalctl -u etcd -n 200"), "etcd panics")
    assert_rebuilt(lab, "cp3", lab.play("site"))


def test_a_bad_flag_is_not_taken_for_bad_data(lab):
    before = lab.etcdctl("cp1", "member list")
    lab.fail("site", saying="etcd was rolled back", etcd_args={"log-level": "loud"})
    assert lab.etcdctl("cp1", "member list") == before


def test_a_key_file_that_was_changed_everywhere_is_named_saved_and_accepted(lab, tmp_path):
    original = lab.ssh("cp1", f"cat {ENCRYPTION}")
    for host in SERVERS:
        lab.ssh(host, f"echo '{{' >> {ENCRYPTION}")
    lab.fail("site", saying="is no EncryptionConfiguration", confirm=ENCRYPTION)
    for host in SERVERS:
        lab.ssh(host, f"cat > {ENCRYPTION}", stdin=original + "\r\n\n")
    lab.fail("site", saying=["1 problem", f"{ENCRYPTION} was changed", f"-e slipway_confirm={ENCRYPTION}"])
    assert (
        "is saved as it is now" in lab.play("backup", backup_file=str(tmp_path / "backup"), backup_plaintext=True).text
    )
    lab.play("site", confirm=ENCRYPTION)
    assert not lab.play("site", "--check").changed
    assert lab.get("secret", "kept")["data"]


def test_a_restore_that_was_killed_blocks_other_runs_until_it_is_finished(lab, tmp_path):
    lab.play("backup", backup_file=str(tmp_path / "backup"), backup_plaintext=True)
    variables = {"backup_file": str(tmp_path / "backup"), "confirm": "slipway"}
    command = lab.command("restore", "--forks=1", **variables)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=ROOT, start_new_session=True) as run:
        try:
            eventually(lambda: lab.ssh("cp1", f"ls -d {MEMBER}.before-restore-*"), "the first swap")
        finally:
            os.killpg(run.pid, signal.SIGKILL)
    lab.fail("site", "--check", saying=["1 problem", "a restore is unfinished", "run `restore` again"])
    lab.play("restore", **variables)
    assert not lab.play("site", "--check").changed
    assert lab.get("secret", "kept")["data"]


def test_a_host_without_any_state_is_rebuilt_from_its_units_and_its_peers(lab):
    before = lab.pids(*HOSTS)
    records = {host: json.loads(lab.ssh(host, f"cat {STATE}/cluster.json")) for host in ("cp2", "w1")}
    lab.ssh("cp2", f"cd {STATE}; rm -r copies ledger cluster.json")
    lab.ssh("w1", f"cd {STATE}; rm -r copies; : > cluster.json; : > ledger/containerd.json; rm ledger/kubelet.json")
    lab.ssh("w1", "cd /var/lib/kubelet/pki; : > kubelet-client-current.pem; truncate -s -50 kubelet-server-current.pem")
    assert "the ledger no longer tells" in lab.play("site").text
    assert {host: json.loads(lab.ssh(host, f"cat {STATE}/cluster.json")) for host in records} == records
    assert {unit for host, unit in restarted(before, lab.pids(*HOSTS)) if host == "w1"} == {"kubelet"}
    assert not existing(lab, "cp2", f"{STATE}/originals/*")
    assert lab.ssh("w1", f"ls {STATE}/originals") == "%2Fetc%2Fcontainerd%2Fconfig.toml"
    assert not lab.play("site", "--check").changed


def test_a_cleanup_after_that_gives_back_only_what_was_the_operators(lab):
    lab.ssh("cp3", f"cd {STATE}; rm -r copies ledger/etcd.json")
    lab.play("cleanup", confirm="slipway")
    assert lab.ssh("w1", "cat /etc/containerd/config.toml") == "# mine"
    folders = ["/etc/kubernetes", "/etc/systemd", "/var/lib/kubelet"]
    for host in ("cp1", "cp2", "w1"):
        assert not found(host, "pgrep -l 'kube|containerd'")
        assert not files_with(lab, host, "-E 'PRIVATE KEY|by Slipway'", *folders)
    for host in ("cp1", "cp2", "cp3", "w1"):
        assert not found(host, "pgrep etcd") + existing(lab, host, "/var/lib/etcd/*")
