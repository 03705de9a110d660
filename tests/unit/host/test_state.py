import dataclasses
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile import ledger
from ansible_collections.slipway.k8s.plugins.module_utils.host.records import (
    identity,
    lease,
    pending_hooks,
    salvage,
    shapes,
    state,
)
from ansible_collections.slipway.k8s.plugins.module_utils.host.records.salvage import COMPANIONS
from unit.state_folder import use_state_of_format_1

DAMAGE = ["", "\0" * 50, '{"format": 1, "na', "[]", "null", "{}", '{"format": 1}', '{"format": "1"}', None]


@pytest.fixture
def root(tmp_path, monkeypatch):
    return use_state_of_format_1(tmp_path, monkeypatch)


def spoil(path, text):
    path.unlink() if text is None else path.write_text(text)


@pytest.mark.parametrize("text", DAMAGE)
def test_the_ledger_and_the_record_come_back_from_their_copies(root, text):
    entry, record = ledger.load("kubelet"), identity.load()
    ledger.save(entry)
    identity.save(record)
    paths = [root / "cluster.json", root / "ledger/kubelet.json"]
    sound = [path.read_text() for path in paths]
    for path in paths:
        spoil(path, text)
    assert (ledger.load_all()["kubelet"], identity.load()) == (entry, record)
    assert state.damaged() == dict.fromkeys(map(str, paths), True)
    ledger.mend()
    assert [path.read_text() for path in paths] == sound


@pytest.mark.parametrize("text", DAMAGE[:-1])
def test_a_damaged_file_without_a_copy_counts_as_missing_and_is_cleared(root, text):
    index = root / "previous/kubelet/index.json"
    index.parent.mkdir(parents=True)
    for path in (root / "lease.json", root / "hooks.json", index):
        spoil(path, text)
    assert (lease.load(), pending_hooks.load(), state.load(str(index))) == (None, [], None)
    assert list(state.damaged().values()) == [False] * 3
    ledger.mend()
    assert state.damaged() == {}


@pytest.mark.parametrize("text", DAMAGE)
def test_a_lost_entry_is_salvaged_and_claims_only_what_is_surely_ours(root, text):
    for name in ("member", "member.removed", "lost+found", "members.txt"):
        (root.parent / "etcd" / name).mkdir(parents=True)
    program = root.parent / "bin/etcd"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\necho etcd Version: 3.5.11\n")
    program.chmod(0o755)
    spoil(root / "ledger/etcd.json", text)
    entry = ledger.load_all()["etcd"]
    assert (entry.salvaged, entry.settled, entry.unit, entry.version) == (True, False, "etcd", "3.5.11")
    assert set(entry.files) == {str(root.parent / "units/etcd.service"), str(program)}
    assert list(entry.data.values()) == [["lost+found", "members.txt"]]


@pytest.mark.parametrize("text", DAMAGE)
def test_a_hook_stays_owed_until_it_is_struck(root, text):
    (event,) = pending_hooks.load()
    pending_hooks.add([event])
    spoil(root / "hooks.json", text)
    assert pending_hooks.load() == [event]
    pending_hooks.strike(event)
    assert (pending_hooks.load(), state.damaged()) == ([], {})


def test_state_that_has_no_copy_yet_gets_one(root):
    assert str(root / "ledger/trust.json") in state.uncopied()
    ledger.mend()
    (root / "ledger/trust.json").unlink()
    assert (state.uncopied(), ledger.load("trust").settled) == ([], True)


def test_a_unit_of_somebody_elses_is_never_claimed(root):
    (root.parent / "units/etcd.service").write_text("[Service]\nExecStart=/usr/bin/etcd\n")
    (root / "ledger/etcd.json").unlink()
    assert ledger.load("etcd") is None


def test_an_entry_that_was_forgotten_does_not_come_back(root):
    ledger.save(ledger.load("preparation"))
    ledger.forget("preparation")
    assert "preparation" not in ledger.load_all()


def test_a_newer_format_is_refused_and_not_mended(root):
    (root / "cluster.json").write_text('{"format": 2}')
    with pytest.raises(SlipwayError, match="needs a newer Slipway"):
        ledger.mend()


def test_the_shape_of_an_entry_has_all_of_its_fields():
    assert {*shapes.ENTRY.required, *shapes.ENTRY.optional} == {each.name for each in dataclasses.fields(ledger.Entry)}


def test_the_units_tell_who_the_host_is(root):
    record, remains = identity.load(), salvage.identity()
    assert all(remains[name] == record[name] for name in ("id", "name", "node_name", "address"))
    assert len(remains["fixed"]) == 3
    assert remains["fixed"].items() <= record["fixed"].items()


@pytest.mark.parametrize("has_record", [True, False])
def test_a_machine_confirms_only_its_own_name(root, has_record):
    cluster_id = identity.load()["id"]
    if not has_record:
        (root / "cluster.json").unlink()
    identity.confirm(cluster_id, "cp1")
    with pytest.raises(SlipwayError, match="says that it is cp1, not gone"):
        identity.confirm(cluster_id, "gone")


def test_a_machine_takes_no_other_name_and_confirms_no_other_cluster(root):
    with pytest.raises(SlipwayError, match="says that it is cp1, not cp2"):
        identity.check_may_become({**identity.load(), "node_name": "cp2"})
    with pytest.raises(SlipwayError, match="belongs to the cluster slipway"):
        identity.confirm("another", "cp1")


def test_the_ca_beside_a_kubelet_of_the_operators_playbook_is_not_claimed(root, monkeypatch):
    (ca := root.parent / "ca.crt").touch()
    monkeypatch.setattr(salvage, "KEYS", (str(ca),))
    monkeypatch.setattr(salvage, "COMPANIONS", {"trust": ("kubelet", str(ca))})
    (root / "ledger/trust.json").unlink()
    assert list(ledger.load("trust").files) == [str(ca)]
    (root / "cluster.json").unlink()
    assert ledger.load("trust") is None
    (root / "ledger/kubelet.json").unlink()
    assert list(ledger.load("trust").files) == [str(ca)]


def test_the_cni_programs_beside_the_operators_runtime_are_not_claimed(root, monkeypatch, tmp_path):
    (program := tmp_path / "portmap").touch()
    monkeypatch.setitem(salvage.COMPANIONS, "cni-plugins", (COMPANIONS["cni-plugins"][0], str(program)))
    ledger.forget("cni-plugins")
    unit = Path(salvage.UNIT_DIR, "containerd.service")
    unit.write_text(salvage.SIGNATURE)
    assert ledger.load("cni-plugins").salvaged
    unit.write_text("[Unit]\n")
    assert salvage.is_installed("kubelet")
    assert ledger.load("cni-plugins") is None


def test_a_record_that_was_planned_before_a_restore_does_not_take_its_epoch_back(root):
    before = identity.load()
    identity.save({**before, "epoch": 7})
    identity.save(before)
    assert identity.load()["epoch"] == 7
