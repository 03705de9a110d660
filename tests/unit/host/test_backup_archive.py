import hashlib
import json
import os
import random
import resource
import tarfile

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.agents import archive, sealing
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs import backups
from unit.archives import tar

DATA = random.Random(0).randbytes(3000)
SNAPSHOT = DATA + hashlib.sha256(DATA).digest()


@pytest.fixture
def backup(tmp_path):
    (tmp_path / "source.db").write_bytes(SNAPSHOT)
    archive.write(str(tmp_path / "backup"), {"created": 7}, str(tmp_path / "source.db"), {"/pki/ca.key": b"the key"})
    return tmp_path / "backup"


def read(path, snapshot=os.devnull):
    with path.open("rb") as file:
        return archive.read(file, snapshot)


def repack(backup, changes):
    """A member of None is left out."""
    with tarfile.open(backup) as packed:
        members = {member.name: packed.extractfile(member).read() for member in packed}
    backup.write_bytes(tar({name: each for name, each in {**members, **changes}.items() if each is not None}, "gz"))


def test_an_archive_gives_back_what_went_in(backup, tmp_path):
    manifest, keys = read(backup, str(tmp_path / "copy.db"))
    assert (manifest["created"], keys) == (7, {"/pki/ca.key": "the key"})
    assert (tmp_path / "copy.db").read_bytes() == SNAPSHOT


def test_an_archive_that_is_cut_anywhere_is_refused(backup):
    whole = backup.read_bytes()
    for end in [*range(0, len(whole), 97), *range(len(whole) - 12, len(whole))]:
        backup.write_bytes(whole[:end])
        with pytest.raises(archive.Unusable, match="truncated or damaged"):
            read(backup)


def test_an_archive_with_a_changed_byte_is_refused(backup):
    whole = backup.read_bytes()
    # gzip's header, with the time and the name, is outside its checksum.
    for place in [*range(30, len(whole) - 10, 53), len(whole) - 6, len(whole) - 1]:
        backup.write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        with pytest.raises(archive.Unusable):
            read(backup)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"snapshot.db": None}, "no sound copy of snapshot.db"),
        ({"snapshot.db": b"x" + SNAPSHOT[1:]}, "no sound copy of snapshot.db"),
        ({"snapshot.db": hashlib.sha256().digest()}, "no sound copy of snapshot.db"),
        ({"keys/pki/ca.key": None}, "no sound copy of keys/pki/ca.key"),
        ({"keys/pki/ca.key": b"another"}, "no sound copy of keys/pki/ca.key"),
        ({"manifest.json": None}, "not a backup of Slipway's"),
        ({"manifest.json": b"[]"}, "not a backup of Slipway's"),
        ({"manifest.json": json.dumps({"format": 2}).encode()}, "needs a newer Slipway"),
    ],
)
def test_a_missing_or_changed_member_is_refused(backup, changes, cause):
    repack(backup, changes)
    with pytest.raises(archive.Unusable, match=cause):
        read(backup)


def test_a_backup_that_arrives_is_checked_private_and_never_overwrites(backup, tmp_path):
    kept = tmp_path / "kept"
    with pytest.raises(SlipwayError, match="truncated"), backups.arriving(kept, "") as draft:
        draft.write_bytes(backup.read_bytes()[:-9])
    with backups.arriving(kept, "pass phrase ü") as draft:
        sealing.seal(str(backup), str(draft), "pass phrase ü")
    assert (kept.stat().st_mode & 0o777, sealing.is_sealed(str(kept))) == (0o600, True)
    with pytest.raises(SlipwayError, match="exists already"), backups.arriving(kept, "") as draft:
        draft.write_bytes(backup.read_bytes())
    with pytest.raises(SlipwayError, match="Set slipway_backup_passphrase"):
        backups.read(kept, "")
    assert {path.name for path in tmp_path.iterdir()} == {"source.db", "backup", "kept"}


def test_the_controller_reads_an_encrypted_backup_without_writing_a_byte(backup, tmp_path):
    sealing.seal(str(backup), str(tmp_path / "sealed"), "pass phrase ü")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        keys = backups.read(tmp_path / "sealed", "pass phrase ü")[1]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert keys == {"/pki/ca.key": "the key"}


def test_a_large_sealed_file_that_is_no_archive_is_refused_without_a_hang(tmp_path):
    (tmp_path / "noise").write_bytes(random.Random(0).randbytes(3 << 20))
    sealing.seal(str(tmp_path / "noise"), str(tmp_path / "sealed"), "words")
    with pytest.raises(SlipwayError, match="truncated or damaged"):
        backups.read(tmp_path / "sealed", "words")


@pytest.mark.parametrize(
    ("spoil", "passphrase"),
    [
        pytest.param(lambda sealed: sealed, "wrong", id="another passphrase"),
        pytest.param(lambda sealed: sealed[:-16], "right", id="truncated"),
        pytest.param(lambda sealed: sealed[:8], "right", id="only the magic"),
        pytest.param(lambda sealed: sealed[:40] + bytes([sealed[40] ^ 1]) + sealed[41:], "right", id="damaged"),
    ],
)
def test_nothing_is_decrypted_from_a_seal_that_does_not_hold(backup, tmp_path, monkeypatch, spoil, passphrase):
    monkeypatch.setattr(sealing, "CIPHER", [word.replace(str(sealing.ROUNDS), "10") for word in sealing.CIPHER])
    monkeypatch.setattr(sealing, "ROUNDS", 10)
    sealed = tmp_path / "sealed"
    sealing.seal(str(backup), str(sealed), "right")
    sealed.write_bytes(spoil(sealed.read_bytes()))
    refusal = pytest.raises(archive.Unusable, match="truncated or damaged, or has another passphrase")
    with refusal, sealing.opened(str(sealed), passphrase):
        pytest.fail("it was opened")
