"""A cluster, a backup and a bundle that commit 58ef809 has made are taken over with no loss."""

import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from harness import backups, workloads
from harness.inspection import assert_as_portrayed, found, portrait
from harness.lab import restarted

pytestmark = pytest.mark.full

LAB_OPTIONS = ("--control-plane", "2", "--workers", "0")
HOSTS = ("cp1", "cp2")
PASSPHRASE = "correct 'horse' battery"
KEYS = "cd /etc/kubernetes; sha256sum pki/ca.* pki/sa.* pki/front-proxy-ca.* pki/etcd/ca.* encryption-config.yaml"
ADDON = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "addon", "namespace": "default"}}
# Only root can open either file.
ETCD_ARGS = {
    "auth-token": "jwt,priv-key=/etc/private/jwt.key,sign-method=ES256",
    "log-outputs": "stderr,/var/log/etcd.log",
}


@pytest.fixture(scope="module")
def bare(old, lab):
    form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    key = ec.generate_private_key(ec.SECP256R1()).private_bytes(*form).decode()
    for host in HOSTS:
        lab.ssh(host, "umask 077; mkdir /etc/private; cat > /etc/private/jwt.key", stdin=key)
    lab.ssh("cp2", "useradd --system --user-group --uid 777 etcd")
    return {host: portrait(lab, host) for host in HOSTS}


@pytest.fixture(scope="module", autouse=True)
def cluster(old, lab, bare):
    lab.drop_default("network_policy")
    (old / "addon.json").write_text(json.dumps(ADDON))
    lab.set(addons=[str(old / "addon.json")], node_labels={"tier": "front"}, backup_passphrase=PASSPHRASE)
    lab.set(etcd_args=ETCD_ARGS)
    lab.play(f"{old}/site.yml", kubernetes_version="1.33.4")
    assert "copies" not in lab.ssh("cp1", "ls /var/lib/slipway").split(), "the old code must have run"
    lab.kubectl("create", "secret", "generic", "kept", "--from-literal=word=kept")
    workloads.prove_pods(lab, *HOSTS)
    lab.play(f"{old}/playbooks/backup.yml", backup_file=str(old / "backup"))
    lab.play(f"{old}/playbooks/bundle.yml", bundle_file=str(old / "bundle.tar"), kubernetes_version="1.33.4")


def held(lab):
    objects = lab.get("secret/kept", "configmap/addon", "pod/client", "pod/server", "node/cp1", "node/cp2")["items"]
    containers = [
        each["containerID"] for item in objects for each in item.get("status", {}).get("containerStatuses", [])
    ]
    return [(item["metadata"]["uid"], item.get("data")) for item in objects], containers, lab.ssh("cp1", KEYS)


def etcd_users(lab):
    return [lab.ssh(host, "ps -o user= -C etcd") for host in HOSTS]


def test_a_member_that_fails_with_its_own_user_runs_as_root_again(lab, old):
    variables = {"bundle": str(old / "bundle.tar"), "etcd_args": {**ETCD_ARGS, "log-level": "loud"}}
    lab.fail("site", saying="etcd was rolled back to its previous files and is healthy", **variables)
    assert etcd_users(lab) == ["root", "root"]


def test_the_cluster_is_taken_over_with_its_bundle_and_loses_nothing(lab, old):
    before, pids = held(lab), lab.pids(*HOSTS)
    variables = {"bundle": str(old / "bundle.tar"), "kubernetes_version": "1.33.4"}
    assert "slipway_bundle lacks kube-router" in lab.play("site", **variables).text
    assert held(lab) == before
    assert lab.ssh("cp1", "cd /var/lib/slipway; diff -r ledger copies/ledger") == ""
    assert not {unit for _host, unit in restarted(pids, lab.pids(*HOSTS))} & {"containerd", "kubelet"}
    assert lab.get("node", "cp2")["metadata"]["labels"]["tier"] == "front"
    workloads.reaches(lab, "client", "server")
    assert not lab.play("site", **variables).changed


def test_etcd_has_its_own_user_who_can_read_no_other_key(lab):
    assert etcd_users(lab) == ["etcd", "etcd"]
    assert lab.ssh("cp2", "id -u etcd") == "777"
    assert lab.ssh("cp1", "stat -c '%U:%G %a' /var/lib/etcd") == "etcd:etcd 700"
    assert not found("cp1", "find /var/lib/etcd ! -user etcd", "find /etc/kubernetes/pki /etc/private ! -user root")
    search = (
        "runuser -u etcd -- grep -rlsE -D skip 'BEGIN.*PRIVATE KEY|secretbox' /etc /run /var/lib --exclude-dir=member"
    )
    readable = set(lab.ssh("cp1", search, check=False).split())
    own = ("kubernetes/pki/etcd/peer.key", "kubernetes/pki/etcd/server.key", "private/jwt.key")
    assert readable == {f"/run/slipway-etcd/etc/{name}" for name in own}


def test_its_backup_is_restored(lab, old):
    lab.kubectl("delete", "secret", "kept")
    lab.play("restore", backup_file=str(old / "backup"), confirm="slipway")
    assert lab.get("secret", "kept")["data"] == {"word": "a2VwdA=="}


def test_it_is_upgraded_after_a_backup_that_is_encrypted(lab):
    lab.kubectl("delete", "pod", "client", "server")
    run = lab.play("site", "-vvv", kubernetes_version="1.34.3", addons=[])
    assert "battery" not in run.output + json.dumps(run.report)
    # The restore has brought back the old record, which does not say which variable listed the addon.
    assert "Not pruned: ConfigMap default/addon. They may have come from slipway_software" in run.text
    assert "addon" in lab.kubectl("get", "configmaps")
    lab.play("site", addons=[], software=[])
    assert "addon" not in lab.kubectl("get", "configmaps")
    (name,) = backups.held(lab, "cp1", "before-upgrade")
    assert name.endswith(".enc")
    opening = "openssl enc -d -aes-256-cbc -pbkdf2 -iter 600000 -pass stdin -in /run/sealed | tar -tz"
    script = f"head -c -32 /var/lib/slipway/backups/{name} > /run/sealed; {opening}"
    assert "snapshot.db" in lab.ssh("cp1", script, stdin=PASSPHRASE + "\n")


def test_its_ledger_still_returns_the_hosts_to_bare(lab, bare):
    lab.play("cleanup", confirm="slipway")
    assert_as_portrayed(lab, bare)
