"""What commit 58ef809 stored must open as it is.

The files in format1/ were written by that commit, on the lab or by its own code, and are never edited. The backup's
keys and snapshot, and the bundle's image, are stand-ins.
"""

import json
from types import SimpleNamespace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.agents import archive, sealing
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile import ledger, probes
from ansible_collections.slipway.k8s.plugins.module_utils.host.records import (
    identity,
    lease,
    pending_hooks,
    shapes,
    state,
)
from ansible_collections.slipway.k8s.plugins.module_utils.kube.nodes import node_marks
from ansible_collections.slipway.k8s.plugins.module_utils.kube.sets.record import Record
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts import bundle
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.store import Store
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status import store as fleet
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs import backups
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import authority, rotation
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.model.cluster import Keys
from unit.state_folder import FORMAT_1, use_state_of_format_1


def stored(name):
    return json.loads((FORMAT_1 / name).read_text())


def test_a_hosts_state_is_read_whole_and_is_not_taken_for_damaged(tmp_path, monkeypatch):
    use_state_of_format_1(tmp_path, monkeypatch)
    assert state.damaged() == {}
    assert {"format": 1, **identity.load()} == stored("state/cluster.json")
    assert "site by root" in lease.describe(lease.load())
    assert [(event["type"], event["operation"]) for event in pending_hooks.load()] == [("posthook", "deploy")]
    for path in (FORMAT_1 / "state/ledger").iterdir():
        entry = ledger.load(path.stem)
        assert {"format": 1, **vars(entry)}.items() >= json.loads(path.read_text()).items()
        assert not entry.salvaged
        assert all(isinstance(probes.from_record(record), probes.Probe) for record in entry.probes)


def test_the_mark_of_a_rotation_is_spelled_as_it_was():
    assert state.load(str(FORMAT_1 / "rotation.json"), shapes.ROTATION) == {"serial": 0, "stage": "idle"}
    assert rotation.mark_of(stored("state/ledger/trust.json")["files"][layout.ROTATION]["digest"]) == rotation.Mark(
        0, "idle"
    )


@pytest.mark.parametrize(("name", "passphrase"), [("backup.tar.gz", ""), ("backup.tar.gz.enc", "format one")])
def test_a_backup_opens_with_every_key_that_a_cluster_needs(tmp_path, name, passphrase):
    backup = backups.describe(FORMAT_1 / name, passphrase)
    assert (backup.record, backup.versions["kubernetes"]) == (stored("state/cluster.json"), "1.34.3")
    assert set(backup.keys.digests) == set(authority.paths(manages_etcd=True))
    with sealing.opened(str(FORMAT_1 / name), passphrase) as content:
        assert backup.keys == Keys.of(archive.read(content, str(tmp_path / "snapshot"))[1])
    assert (tmp_path / "snapshot").read_bytes().startswith(b"data")


def test_a_bundle_opens(tmp_path):
    manifest = bundle.read(FORMAT_1 / "bundle", Store(tmp_path))
    assert (manifest.versions["etcd"], manifest.archives) == ("3.5.16", {"pause.tar": "images/pause.tar"})


def test_the_record_of_a_set_names_its_members():
    client = SimpleNamespace(get=lambda *_arguments: stored("set.json"))
    members = [(ref.kind, ref.name) for ref in Record(client, "coredns").members]
    assert members == [("Service", "kube-dns"), ("EndpointSlice", "kube-dns-hosts")]


def test_a_nodes_annotation_tells_which_labels_and_taints_are_ours():
    roles = {f"node-role.kubernetes.io/{role}": "" for role in ("control-plane", "worker")}
    patch = node_marks.marks_patch(stored("node.json"), roles, [])
    assert (patch["metadata"]["labels"], patch["spec"]["taints"]) == ({"tier": None}, [])


def test_a_fleets_status_opens():
    status = fleet.Store(FORMAT_1 / "fleet").read("shop")
    assert (str(status.current_version), str(status.next_version), status.failures) == ("a#b", "d#b", 1)
    assert (status.identity.hosts, status.problems[0].title) == (("cp1",), "It failed")
