"""adopted.yml and its files in the output folder."""

import stat
from types import SimpleNamespace

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.entry import Call
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.adoption import adoption_files
from ansible_collections.slipway.k8s.plugins.plugin_utils.handlers import describing
from ansible_collections.slipway.k8s.plugins.plugin_utils.importing import adopted

NAME = "adopted.yml"


def offer(path, content, name=NAME):
    """As a run does."""
    folder = adopted.Folder(path)
    return folder.put(name, content).name if folder.is_due(name, adopted.digest(content)) else None


def test_it_follows_the_cluster_until_it_is_edited(tmp_path):
    assert [offer(tmp_path, content) for content in (b"one", b"one", b"two")] == [NAME, None, NAME]
    (tmp_path / NAME).write_bytes(b"mine")
    assert [offer(tmp_path, content) for content in (b"two", b"three", b"three")] == [None, f"{NAME}.orig", None]
    assert [(tmp_path / name).read_bytes() for name in (NAME, f"{NAME}.orig")] == [b"mine", b"three"]
    (tmp_path / NAME).unlink()
    assert offer(tmp_path, b"three") == NAME


@pytest.mark.parametrize("record", [None, "[1", "[1]"])
def test_a_file_that_is_not_on_record_is_the_operators(tmp_path, record):
    (tmp_path / NAME).write_bytes(b"mine")
    if record:
        (tmp_path / adopted.RECORD).write_text(record)
    offer(tmp_path, b"one")
    assert (tmp_path / NAME).read_bytes() == b"mine"


def test_all_of_it_is_private(tmp_path):
    offer(tmp_path / "out", b"\xff", "adopted-files/all/etc/key")
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")} == {0o600, 0o700}


def test_text_stays_text(tmp_path):
    content = {"a": 'answer "{{ .Name }}"\n', "b": "one\n  two\n", "c": ["0644", "1.30", "::", "no", ""], "d": None}
    text = adopted.text_of(content)
    assert "a: !unsafe" in text
    assert DataLoader().load(text) == content


def test_a_host_gives_only_the_file_that_was_read(tmp_path):
    (tmp_path / "old").write_bytes(b"Slipway's")
    (tmp_path / "new").write_bytes(b"\xff")
    paths = [str(tmp_path / name) for name in ("old", "gone", "new")]
    call = Call(
        {"files": [{"name": "a", "paths": paths, "digest": adopted.digest(b"\xff")}]}, False, False, Deadline(5)
    )
    assert adoption_files.read(call)["contents"] == {"a": "/w=="}
    (tmp_path / "new").unlink()
    with pytest.raises(SlipwayError, match="old has changed since the host was read"):
        adoption_files.read(call)


def test_check_mode_writes_the_description_too(tmp_path):
    held, file = {}, {"name": "adopted-files/all/a", "host": "cp1", "digest": adopted.digest(b"\xff")}
    run = SimpleNamespace(
        check_mode=True,
        host="cp1",
        require=lambda arguments: {"contents": {each["name"]: "/w==" for each in arguments["files"]}},
        sealed=SimpleNamespace(put=lambda value, *key: held.update({key: value}), get=lambda *key: held[key]),
        say=print,
    )
    work = {"folder": str(tmp_path), "name": NAME, "content": {"all": {}}, "files": [file]}
    describing.fetch(run, work)
    assert [describing.write(run, work)["changed"] for _turn in range(2)] == [True, False]
    assert (tmp_path / file["name"]).read_bytes() == b"\xff"
    assert DataLoader().load((tmp_path / NAME).read_text()) == {"all": {}}
