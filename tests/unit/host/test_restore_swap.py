"""What a member keeps of the data that a restore replaces. A database here is just its revision."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.agents import archive
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.entry import Call
from ansible_collections.slipway.k8s.plugins.module_utils.host.records import identity
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.backups import restore

NAME = "before-restore-20260101T000000Z.tar.gz"
RESTORED = 9000


def put_data(member, revision):
    (member / "snap").mkdir(parents=True)
    (member / "snap/db").write_text(str(revision))


@pytest.fixture
def swap(tmp_path, monkeypatch):
    def run(restored_from=None):
        put_data(tmp_path / "restored/member", RESTORED)
        params = {"name": "cp1", "backup": "b", "keep_as": {"name": NAME, "versions": {}}, "versions": {}}
        params.update(restored_from=restored_from, secrets=json.dumps({"keys": {"/key": "k"}, "displaced": {}}))
        return restore._swap(Call(params, False, False, Deadline(60)))

    for name, place in {"UNFINISHED": "restoring", "DISPLACED": "key"}.items():
        monkeypatch.setattr(restore, name, str(tmp_path / place))
    monkeypatch.setattr(restore, "STOPPED", ())
    monkeypatch.setattr(restore, "revision_of", lambda path, _deadline: int(Path(path).read_text()))
    monkeypatch.setattr(layout, "BACKUP_DIR", str(tmp_path / "backups"))
    monkeypatch.setattr(restore.etcd_data, "folder", lambda: str(tmp_path))
    monkeypatch.setattr(identity, "PATH", str(tmp_path / "record"))
    (tmp_path / "record").write_text(json.dumps({"id": "1", "name": "a", "fixed": {}, "manages_etcd": True}))
    return run


def revisions(folder):
    found = {}
    for path in (folder / "backups").glob("*.gz"):
        with path.open("rb") as file:
            found[path.name.partition("-")[0]] = archive.read(file)[0]["revision"]
    return found


@pytest.mark.parametrize("had_data", [True, False])
def test_restored_data_never_passes_for_the_old_even_where_the_first_attempt_has_finished(swap, tmp_path, had_data):
    if had_data:
        put_data(tmp_path / "member", 500)
    assert swap()["kept"] == had_data
    restore._finish(None)
    swap(restored_from=RESTORED)
    assert revisions(tmp_path) == {"during": RESTORED, **({"before": 500} if had_data else {})}


def test_a_member_that_the_first_attempt_did_not_reach_keeps_its_old_data(swap, tmp_path):
    put_data(tmp_path / "member", 500)
    assert swap(restored_from=RESTORED)["revision"] == 500
    assert revisions(tmp_path) == {"before": 500}


def test_without_room_the_restore_goes_on_and_the_old_data_stays_in_place(swap, tmp_path, monkeypatch):
    put_data(tmp_path / "member", 500)
    monkeypatch.setattr("shutil.disk_usage", lambda _folder: SimpleNamespace(free=1))
    (warning,) = swap()["warnings"]
    restore._finish(None)
    (kept,) = tmp_path.glob("member.before-restore-*")
    assert str(kept) in warning and (kept / "snap/db").read_text() == "500"
    assert (tmp_path / "member/snap/db").read_text() == str(RESTORED)
