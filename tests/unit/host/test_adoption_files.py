"""What `adopt` does to a host's files. Its units and pods are tested on the lab."""

import base64
import json
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.adoption import access, displacing
from ansible_collections.slipway.k8s.plugins.module_utils.host.inspection import drop_ins
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile import ledger, removal
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.ledger import Entry
from ansible_collections.slipway.k8s.plugins.module_utils.host.records import adoption
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import files, packages
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.adoption import committing
from unit.state_folder import use_empty_state

PACKAGED = "[Service]\nExecStart=\nExecStart=/usr/bin/kubelet $KUBELET_KUBEADM_ARGS\n"


@pytest.fixture
def host(tmp_path, monkeypatch):
    use_empty_state(tmp_path, monkeypatch)
    folders = [str(tmp_path / "etc"), str(tmp_path / "lib")]
    own_start = drop_ins.with_own_start
    monkeypatch.setattr(drop_ins, "with_own_start", lambda unit: own_start(unit, folders))
    monkeypatch.setattr(displacing, "UNIT_DIR", folders[0])
    monkeypatch.setattr(adoption, "PATH", str(tmp_path / "STATE_DIR/adoption.json"))
    monkeypatch.setattr(committing, "OLD_MANIFESTS", str(tmp_path / "old"))
    monkeypatch.setattr(committing, "SUPER_ADMIN", str(tmp_path / "super-admin.conf"))
    monkeypatch.setattr(layout, "BIN_DIR", str(tmp_path / "bin"))
    monkeypatch.setattr(packages, "manager", lambda: None)
    return tmp_path


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def faults(host):
    return drop_ins.faults([str(host / "etc"), str(host / "lib")]).get("kubelet", [])


def commit(manifests=(), keys=(), is_server=True):
    reading = {"manifests": {Path(path).stem: str(path) for path in manifests}, "keys": dict(keys)}
    record = {"stage": adoption.MOVED, "reading": reading, "units": [], "node_name": "cp1", "address": "192.0.2.1"}
    committing.commit(record, is_server, Deadline(5))


def test_drop_ins_that_start_another_kubelet_are_hidden_and_come_back(host):
    packaged = put(host / "lib/kubelet.service.d/10-kubeadm.conf", PACKAGED)
    edited = put(host / "etc/kubelet.service.d/20-mine.conf", PACKAGED)
    limits = put(host / "etc/kubelet.service.d/30-limits.conf", "[Service]\nCPUAccounting=yes\n# ExecStart=/bin/no\n")
    before = {path: path.read_text() for path in (packaged, edited, limits)}
    assert faults(host)
    assert all(drop_ins.is_own_start("kubelet", each) for each in faults(host))

    for _again in range(2):
        displacing.shadow_drop_ins("kubelet")
    assert not faults(host)
    assert (packaged.read_text(), limits.read_text()) == (before[packaged], before[limits])

    removal.remove(ledger.load(displacing.NAME), Deadline(5))
    assert {path: path.read_text() for path in host.glob("*/kubelet.service.d/*")} == before


def test_a_drop_in_of_all_services_is_not_kubeadms(host):
    put(host / "etc/service.d/all.conf", PACKAGED)
    assert not any(drop_ins.is_own_start("kubelet", each) for each in faults(host))


def test_a_manifest_that_is_taken_away_twice_still_comes_back(host):
    manifest = put(host / "manifests/etcd.yaml", "kind: Pod\n")
    manifest.chmod(0o600)
    for _again in range(2):
        displacing.take_away([str(manifest)])
        assert not manifest.exists()
    removal.remove(ledger.load(displacing.NAME), Deadline(5))
    assert (manifest.read_text(), manifest.stat().st_mode & 0o777) == ("kind: Pod\n", 0o600)


def test_after_the_commit_a_cleanup_gives_back_no_key_and_no_manifest(host):
    manifest, key = put(host / "manifests/etcd.yaml", "kind: Pod\n"), put(host / "pki/ca.key", "kubeadm's")
    program, super_admin = put(host / "bin/kubectl", "the operator's"), put(host / "super-admin.conf", "a login")
    put(host / "lib/kubelet.service.d/10-kubeadm.conf", PACKAGED)
    displacing.take_away([str(manifest)])
    displacing.shadow_drop_ins("kubelet")
    for name, path in (("trust", key), ("kubectl", program)):
        ledger.keep_original(str(path))
        files.write(str(path), "Slipway's", 0o600)
        ledger.save(Entry(name, files={str(path): {"digest": "", "stamp": None}}))

    for _again in range(2):
        commit([manifest])
    assert adoption.load()["stage"] == adoption.COMMITTED
    assert (host / "old/etcd.yaml").read_text() == "kind: Pod\n"
    assert not faults(host)

    for entry in ledger.load_all().values():
        removal.remove(entry, Deadline(5), with_data=True)
    assert not any(path.exists() for path in (manifest, key, super_admin))
    assert program.read_text() == "the operator's"
    assert not ledger.replaced()


def test_the_commit_takes_over_the_data_but_not_what_lies_beside_it(host):
    ledger.save(Entry("etcd", data={layout.ETCD_DATA_DIR: ["before-upgrade.db", "member"]}))
    ledger.save(Entry("kubelet", data={layout.KUBELET_DIR: ["cpu_manager_state", "kubeadm-flags.env", "pki", "pods"]}))
    commit()
    assert ledger.load("etcd").data == {layout.ETCD_DATA_DIR: ["before-upgrade.db"]}
    assert ledger.load("kubelet").data == {layout.KUBELET_DIR: None}


@pytest.mark.parametrize("is_server", [True, False])
def test_the_key_of_etcds_ca_stays_only_on_the_control_plane(host, is_server):
    key = put(host / "ssl/ca-key.pem", "a key")
    commit(keys={layout.key("etcd/ca"): {"path": str(key)}}, is_server=is_server)
    assert key.exists() == is_server
    removal.remove(ledger.load(displacing.NAME), Deadline(5))
    assert not key.exists()


def admin_pair(host, monkeypatch, text):
    monkeypatch.setattr(layout, "ADMIN_KUBECONFIG", str(put(host / "admin.conf", text)))
    with access.admin_pair() as pair:
        return [Path(path).read_text() for path in pair]


def test_the_administrator_is_read_from_either_kind_of_kubeconfig(host, monkeypatch):
    held = [base64.b64encode(text).decode() for text in (b"certificate", b"key")]
    theirs = "users:\r\n- user:\r\n    client-certificate-data: {}\r\n    client-key-data: '{}'\r\n".format(*held)
    named = {f"client-{name}": str(put(host / name, name)) for name in ("certificate", "key")}
    for text in (theirs, json.dumps({"users": [{"user": named}]})):
        assert admin_pair(host, monkeypatch, text) == ["certificate", "key"]
    with pytest.raises(SlipwayError, match="has no client-certificate"):
        admin_pair(host, monkeypatch, "users: []\n")
