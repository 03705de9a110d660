import hashlib
import json
import os
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.agents import backup, sealing
from ansible_collections.slipway.k8s.plugins.module_utils.components import backup_schedule
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.entry import Call
from ansible_collections.slipway.k8s.plugins.module_utils.host.services import etcd_data
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.backups import backup as task
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.backups import backup_copy

DATABASE = 1000
SEALED = "before-upgrade-20260101T000000Z.tar.gz.enc"
PLAIN = "scheduled-20260101T000000Z.tar.gz"


@pytest.fixture
def source(tmp_path, monkeypatch):
    def snapshot(_endpoints, _credentials, target, _end, admit):
        admit(DATABASE)
        Path(target).write_bytes(b"data" + hashlib.sha256(b"data").digest())

    monkeypatch.setattr(backup, "_snapshot", snapshot)
    (tmp_path / "record").write_text(json.dumps({"id": "1", "name": "a", "fixed": {}, "manages_etcd": True}))
    (tmp_path / "key").write_text("the key")
    places = {"folder": str(tmp_path / "backups"), "record": str(tmp_path / "record")}
    return {
        **places,
        "etcd_data": str(tmp_path / "etcd"),
        "key_paths": [str(tmp_path / "key")],
        "versions": {},
        "kept": str(tmp_path / "*.kept"),
        "etcd_endpoints": [],
        "etcd_credentials": [],
    }


def test_no_plain_copy_stays_beside_an_encrypted_backup_even_from_a_killed_one(source):
    stale = Path(source["folder"], ".partial-killed/archive")
    stale.parent.mkdir(parents=True)
    stale.write_text("the key")
    made = backup.make(source, SEALED, "words", 60)
    assert list(made.parent.iterdir()) == [made]
    assert sealing.is_sealed(str(made))


def test_it_holds_the_kept_settings_that_can_be_read(source, tmp_path):
    (tmp_path / "kubelet.kept").write_text('{"format": 1, "settings": {"hardening": "cis"}}')
    (tmp_path / "coredns.kept").write_text('{"format": 1, "sett')
    with backup.make(source, PLAIN, "", 60).open("rb") as made:
        assert backup.archive.read(made)[0]["kept"] == {"hardening": "cis"}


@pytest.mark.parametrize("name", ["record", "key"])
def test_no_backup_is_made_that_could_not_be_restored(source, tmp_path, name):
    (tmp_path / name).write_text("")
    with pytest.raises(OSError, match=f"{name} is missing or"):
        backup.make(source, PLAIN, "", 60)


def test_thinning_out_spares_the_new_backup_and_the_operators_files(tmp_path):
    names = [f"scheduled-{year}0101T000000Z.tar.gz" for year in (2001, 2026, 2027, 2028)]
    names += [f"{names[1]}.sha256", "before-upgrade-20200101T000000Z.tar.gz"]
    for name in names:
        (tmp_path / name).touch()
    backup.thin_out(tmp_path / names[0], keep=2)
    assert {path.name for path in tmp_path.iterdir()} == {names[0], *names[3:]}


def test_an_emptied_passphrase_fails_the_scheduled_backup(source, tmp_path, monkeypatch):
    (tmp_path / "passphrase").touch()
    settings = {"source": source, "passphrase": str(tmp_path / "passphrase"), "keep": 1, "command": []}
    (tmp_path / "settings").write_text(json.dumps(settings))
    monkeypatch.setattr("sys.argv", ["agent", str(tmp_path / "settings")])
    with pytest.raises(SystemExit, match="passphrase is missing or empty"):
        backup.main()
    assert os.listdir(source["folder"]) == [backup.FAILED]


def test_a_failure_is_on_record_without_the_commands_arguments_until_a_backup_succeeds(source, tmp_path, monkeypatch):
    def run(*command):
        settings = {"source": source, "passphrase": "", "keep": 1, "command": command}
        (tmp_path / "settings").write_text(json.dumps(settings))
        backup.main()

    monkeypatch.setattr("sys.argv", ["agent", str(tmp_path / "settings")])
    with pytest.raises(SystemExit):
        run("false", "--password=hunter2")
    assert Path(source["folder"], backup.FAILED).read_text() == "slipway_backup_command ended with status 1"
    run("true")
    assert [name for name in os.listdir(source["folder"]) if name.startswith(".")] == [backup.LAST]


@pytest.mark.parametrize(
    ("name", "lacking", "left"),
    [(PLAIN, 0, "123"), (PLAIN, 100, "23"), (PLAIN, 200, "3"), (PLAIN, 201, None), (SEALED, 1, None)],
)
def test_etcd_keeps_its_room_and_only_older_scheduled_backups_give_way(source, monkeypatch, name, lacking, left):
    folder = Path(source["folder"])
    folder.mkdir()
    earlier = {year: folder / f"scheduled-200{year}0101T000000Z.tar.gz" for year in "123"}
    for path in earlier.values():
        path.write_bytes(bytes(100))
    free = 3 * DATABASE + backup.RESERVE - lacking
    monkeypatch.setattr("shutil.disk_usage", lambda _folder: SimpleNamespace(free=free))
    with nullcontext() if left else pytest.raises(backup.NoRoom, match="must stay free for etcd"):
        backup.make(source, name, "", 60)
    assert "".join(year for year, path in earlier.items() if path.exists()) == (left or "123")
    assert (folder / name).exists() == bool(left)


@pytest.mark.parametrize(("given", "used"), [(None, "of the schedule"), ("of the run", "of the run")])
def test_the_backup_before_an_upgrade_falls_back_to_the_schedules_passphrase(
    source, tmp_path, monkeypatch, given, used
):
    (tmp_path / "passphrase").write_text("of the schedule")
    monkeypatch.setattr(backup_schedule, "PASSPHRASE", str(tmp_path / "passphrase"))
    monkeypatch.setattr(layout, "BACKUP_DIR", source["folder"])
    monkeypatch.setattr(task, "host_lock", nullcontext)
    params = {**source, "cluster": {"id": "1", "name": "a", "fixed": {}, "manages_etcd": True}, "name": SEALED}
    params.update(secrets=json.dumps({"passphrase": given}), keep=3, handover=None, delivered=False)
    made = task.back_up(Call(params, False, False, Deadline(60)))["path"]
    assert sealing.fitting(made, ["of the schedule", "of the run"]) == used


@pytest.fixture
def host(source, monkeypatch):
    monkeypatch.setattr(layout, "BACKUP_DIR", source["folder"])
    monkeypatch.setattr(etcd_data, "folder", lambda: source["etcd_data"])
    monkeypatch.setattr(backup_copy.files, "STATE_DIR", os.path.dirname(source["folder"]))
    for module in (task, backup_copy):
        monkeypatch.setattr(module, "host_lock", nullcontext)


@pytest.mark.usefixtures("host")
@pytest.mark.parametrize("keep", [None, 7])
def test_a_backup_for_the_controller_stays_only_if_it_is_to_be_kept(source, tmp_path, keep):
    params = {**source, "cluster": {"id": "1"}, "name": PLAIN, "secrets": None, "keep": keep, "delivered": False}
    task.back_up(Call({**params, "handover": str(tmp_path / "handover")}, False, False, Deadline(60)))
    assert (tmp_path / "handover").exists()
    assert set(os.listdir(source["folder"])) == ({PLAIN, backup.LAST} if keep else set())
    task.back_up(Call({**params, "handover": None, "delivered": True}, False, False, Deadline(60)))
    assert Path(source["folder"], backup.LAST).exists()


@pytest.mark.usefixtures("host")
def test_a_plain_backup_travels_sealed_and_only_where_there_is_room(source, tmp_path, monkeypatch):
    def copy(**params):
        unset = dict.fromkeys(("handover", "upload", "size", "urgent", "keep"))
        shared = {"name": PLAIN, "secrets": json.dumps({"passphrase": "for the way"})}
        backup_copy.copy(Call({**unset, **shared, **params}, False, False, Deadline(60)))

    made, way = backup.make(source, PLAIN, "", 60), str(tmp_path / "way")
    content = made.read_bytes()
    copy(handover=way)
    assert sealing.is_sealed(way)
    made.unlink()
    copy(upload=way, size=len(content))
    copy(upload=way)
    assert made.read_bytes() == content
    made.write_bytes(b"its own")
    copy(upload=way)
    assert made.read_bytes() == b"its own"
    monkeypatch.setattr("shutil.disk_usage", lambda _folder: SimpleNamespace(free=backup.RESERVE))
    for params in ({"handover": way}, {"upload": way, "size": 1}):
        with pytest.raises(backup.NoRoom):
            copy(**params)
    copy(handover=way, urgent=True)
