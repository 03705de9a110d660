import gzip
import os

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.delivery import unpack
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.store import Store
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.uploading import upload

MIB = 1 << 20


class Link:
    def __init__(self, bytes_per_second):
        self.rate, self.now, self.received = bytes_per_second, 0, {}

    def send(self, source, target):
        self.now += 0.1 + os.path.getsize(source) / self.rate
        with open(source, "rb") as file:
            self.received[target] = file.read()


def send_over(link, tmp_path, sizes):
    store = Store(tmp_path / "cache")
    for name, size in sizes.items():
        (tmp_path / name).write_bytes(name.encode()[:1] * size)
    artifacts = [store.local_file(tmp_path / name) for name in sizes]
    return compressed_of(upload(artifacts, list(sizes), link.send, store, tmp_path, lambda: link.now))


def compressed_of(sent):
    return {target for target, compressed in sent if compressed}


SIZES = {"kubelet": 9 * MIB, "bridge": MIB, "runc": 4 * MIB, "containerd": 8 * MIB}


def test_a_fast_link_gets_the_files_as_they_are(tmp_path):
    link = Link(50 * MIB)
    assert send_over(link, tmp_path, SIZES) == set()
    assert link.received == {name: (tmp_path / name).read_bytes() for name in SIZES}


def test_a_slow_link_gets_the_large_files_compressed(tmp_path):
    link = Link(MIB)
    assert send_over(link, tmp_path, SIZES) == {"containerd", "kubelet"}
    assert gzip.decompress(link.received["kubelet"]) == (tmp_path / "kubelet").read_bytes()


def test_a_link_that_only_started_slowly_gets_the_rest_as_it_is(tmp_path):
    link = Link(500 * MIB)
    send = link.send
    link.send = lambda *both: (send(*both), setattr(link, "now", max(link.now, 3.1)))
    (tmp_path / "noise").write_bytes(os.urandom(30 * MIB))
    store = Store(tmp_path / "cache")
    (tmp_path / "first").write_bytes(b"1")
    artifacts = [store.local_file(tmp_path / name) for name in ("first", "noise", "noise")]
    sent = upload(artifacts, ["first", "second", "third"], link.send, store, tmp_path, lambda: link.now)
    assert compressed_of(sent) == {"second"}


@pytest.mark.parametrize(("rate", "compressed"), [(MIB, {"yurthub"}), (50 * MIB, set())])
def test_a_lone_large_file_gets_a_trial_of_its_own(tmp_path, rate, compressed):
    link = Link(rate)
    assert send_over(link, tmp_path, {"yurthub": 20 * MIB}) == compressed
    assert (gzip.decompress if compressed else bytes)(link.received["yurthub"]) == (tmp_path / "yurthub").read_bytes()


def test_a_file_is_compressed_once_and_again_when_it_changes(tmp_path):
    store, program = Store(tmp_path / "cache"), tmp_path / "program"
    program.write_bytes(b"one")
    first = store.compressed(store.local_file(program), tmp_path)
    inode = first.stat().st_ino
    assert store.compressed(store.local_file(program), tmp_path).stat().st_ino == inode
    program.write_bytes(b"other")
    assert gzip.decompress(store.compressed(store.local_file(program), tmp_path).read_bytes()) == b"other"


@pytest.mark.parametrize("damage", [lambda data: data[:-30], lambda data: b"plain", lambda data: data[:12] + bytes(40)])
def test_a_damaged_upload_is_left_to_the_check_of_its_digest(tmp_path, damage):
    content = os.urandom(1000)
    (tmp_path / "upload").write_bytes(damage(gzip.compress(content)))
    unpack(str(tmp_path / "upload"), str(tmp_path / "draft"))
    assert (tmp_path / "draft").read_bytes() != content
    assert not (tmp_path / "upload").exists()


def test_only_what_the_cache_has_anyway_stays_there_compressed(tmp_path):
    cache, scratch = tmp_path / "cache", tmp_path / "run"
    store = Store(cache)
    (tmp_path / "snapshot.db").write_bytes(b"secret")
    assert store.compressed(store.local_file(tmp_path / "snapshot.db"), scratch).is_relative_to(scratch)
    (cache / "kubelet").write_bytes(b"public")
    assert store.compressed(store.local_file(cache / "kubelet"), scratch).is_relative_to(cache)
