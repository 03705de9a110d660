"""A delivered file is never more readable than its source."""

import tarfile

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts import bundle
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.software import Software
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.store import Store
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.software import parse_item


def make(path, mode):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.parent.chmod(0o755)
    path.touch()
    path.chmod(mode)


def modes(tmp_path, kind, name):
    software = Software(Store(tmp_path / "cache"), tmp_path.joinpath, {}, None)
    pieces = software.pieces(parse_item({"type": kind, "name": name, "dst": "/etc"}), "amd64")
    return {piece.path: piece.mode for piece in pieces}


@pytest.mark.parametrize(
    ("kind", "source", "delivered"),
    [
        ("file", 0o600, 0o600),
        ("file", 0o640, 0o640),
        ("file", 0o666, 0o644),
        ("file", 0o4750, 0o750),
        ("bin", 0o644, 0o755),
        ("bin", 0o600, 0o700),
    ],
)
def test_a_file_keeps_its_readers(tmp_path, kind, source, delivered):
    make(tmp_path / "source/item", source)
    assert modes(tmp_path, kind, "source/item") == {"/etc/item": delivered}


def test_a_closed_folder_closes_its_files_also_in_a_bundle(tmp_path):
    name = f"all/{bundle.software_member('dir', 'mine', 'amd64')}/mine"
    for file in ("open", "closed/key"):
        make(tmp_path / name / file, 0o644)
    (tmp_path / name / "closed").chmod(0o700)
    assert modes(tmp_path, "dir", name) == {"/etc/mine/open": 0o644, "/etc/mine/closed/key": 0o600}
    bundle.write(tmp_path / "all", bundle.Manifest(), tmp_path / "bundle.tar")
    with tarfile.open(tmp_path / "bundle.tar") as archive:
        assert [member.mode for member in archive if member.name != bundle.MANIFEST] == [0o600, 0o644]


def test_a_folder_without_files_is_refused(tmp_path):
    (tmp_path / "module/inner").mkdir(parents=True)
    with pytest.raises(SlipwayError, match="module has no file"):
        modes(tmp_path, "dir", "module")


def test_no_other_user_reads_an_archive_from_the_cache(tmp_path):
    make(tmp_path / "source/item", 0o644)
    with tarfile.open(tmp_path / "private.tar", "w") as archive:
        archive.add(tmp_path / "source", "file")
    (tmp_path / "cache").mkdir(mode=0o755)
    content = Store(tmp_path / "cache").unpacked(tmp_path / "private.tar")
    assert [folder.stat().st_mode & 0o077 for folder in (content.parent, tmp_path / "cache")] == [0, 0]
