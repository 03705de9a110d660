"""A write that fails leaves the old file, and nothing else."""

import contextlib
import gzip
import hashlib
import resource

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.entry import Call
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile import staging
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import files
from ansible_collections.slipway.k8s.plugins.module_utils.tasks import delivery

LARGE = "x" * 100_000


@contextlib.contextmanager
def little_room():
    """The kernel cuts a write short, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(LARGE) // 2, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("how", ["write", "place", "preserve"])
def test_a_full_disk_leaves_no_draft(tmp_path, monkeypatch, how):
    source, target = tmp_path / "source", tmp_path / "bin/kubectl"
    source.write_text(LARGE)
    files.write(str(target), "old", 0o755)
    monkeypatch.setattr(files, "_linked", lambda *_paths: False)  # as across file systems
    arguments = {"write": (target, LARGE, 0o755), "place": (source, target, 0o755), "preserve": (source, target)}[how]
    with pytest.raises(OSError, match="kubectl"), little_room():
        getattr(files, how)(*(each if isinstance(each, int) else str(each) for each in arguments))
    assert {each.name: each.read_text() for each in target.parent.iterdir()} == {"kubectl": "old"}


def test_the_draft_of_a_killed_run_goes_with_its_file(tmp_path):
    (tmp_path / ".kubectl.slipway").write_text("half")
    files.remove(str(tmp_path / "kubectl"))
    assert list(tmp_path.iterdir()) == []


def test_a_delivery_that_fails_gives_its_room_back(tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "STAGING_DIR", str(tmp_path / "staged"))
    monkeypatch.setattr(delivery, "host_lock", lambda _deadline: contextlib.nullcontext())
    monkeypatch.setattr(delivery.os, "chown", lambda *_arguments: None)
    files.write(staging.path_for("/etc/key"), "of another step", 0o600)
    uploads = []
    for name, content in (("small", b"x"), ("large", LARGE.encode())):
        (tmp_path / name).write_bytes(gzip.compress(content))
        digest = hashlib.sha256(content).hexdigest()
        uploads.append({"source": str(tmp_path / name), "path": f"/bin/{name}", "digest": digest, "compressed": True})
    with pytest.raises(OSError, match="too large"), little_room():
        delivery.receive_binaries(Call({"inspect": None, "uploads": uploads}, False, False, Deadline(60)))
    assert [each.name for each in (tmp_path / "staged").iterdir()] == ["%2Fetc%2Fkey"]


def test_of_a_transfer_that_was_cut_only_the_whole_files_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "STAGING_DIR", str(tmp_path / "staged"))
    monkeypatch.setattr(delivery, "host_lock", lambda _deadline: contextlib.nullcontext())
    monkeypatch.setattr(delivery.os, "chown", lambda *_arguments: None)
    (tmp_path / "whole").write_bytes(b"program")
    (tmp_path / "short").write_bytes(b"prog")
    digest = hashlib.sha256(b"program").hexdigest()
    uploads = [{"source": str(tmp_path / n), "path": f"/bin/{n}", "digest": digest} for n in ("short", "whole", "none")]
    assert delivery.keep_whole(Call({"uploads": uploads}, False, False, Deadline(60)))["kept"] == ["/bin/whole"]
    assert staging.waiting() == ["/bin/whole"]
