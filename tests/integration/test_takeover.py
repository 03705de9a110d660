"""A cluster, a backup and a bundle that commit 58ef809 has made are taken over with no loss."""

import json

import pytest
from harness import backups, workloads
from harness.inspection import assert_as_portrayed, portrait
from harness.lab import restarted

pytestmark = pytest.mark.full

LAB_OPTIONS = ("--control-plane", "2", "--workers", "0")
HOSTS = ("cp1", "cp2")
PASSPHRASE = "correct 'horse' battery"
KEYS = "cd /etc/kubernetes; sha256sum pki/ca.* pki/sa.* pki/front-proxy-ca.* pki/etcd/ca.* encryption-config.yaml"
ADDON = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "addon", "namespace": "default"}}


@pytest.fixture(scope="module")
def bare(old, lab):
    return {host: portrait(lab, host) for host in HOSTS}


@pytest.fixture(scope="module", autouse=True)
def cluster(old, lab, bare):
    lab.drop_default("network_policy")
    (old / "addon.json").write_text(json.dumps(ADDON))
    lab.set(addons=[str(old / "addon.json")], node_labels={"tier": "front"}, backup_passphrase=PASSPHRASE)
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


def test_the_cluster_is_taken_over_with_its_bundle_and_loses_nothing(lab, old):
    before, pids = held(lab), lab.pids(*HOSTS)
    variables = {"bundle": str(old / "bundle.tar"), "kubernetes_version": "1.33.4"}
    assert "slipway_bundle lacks kube-router" in lab.play("site", **variables).text
    assert held(lab) == before
    assert lab.ssh("cp1", "cd /var/lib/slipway; diff -r ledger copies/ledger") == ""
    assert not {unit for _host, unit in restarted(pids, lab.pids(*HOSTS))} & {"etcd", "containerd", "kubelet"}
    assert lab.get("node", "cp2")["metadata"]["labels"]["tier"] == "front"
    workloads.reaches(lab, "client", "server")
    assert not lab.play("site", **variables).changed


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
