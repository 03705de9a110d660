"""The controller's cache holds equal content once, and drops what is unused."""

import fcntl
import functools
import hashlib
import json
import os
import shutil
import sys
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import mounts
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts import pruning, store
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.store import Store, default_cache

KUBELET = "dl.k8s.io/release/v{}/bin/linux/amd64/kubelet"
NAME = "0123456789abcdef" * 2


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def publish(folder, version):
    file = write(folder / KUBELET.format(version), version)
    write(file.with_suffix(".sha256"), hashlib.sha256(version.encode()).hexdigest())
    return folder


def kubelet(source, version="1.34.3"):
    return Path(source.programs("kubelet", version, "amd64")["/usr/local/bin/kubelet"].source)


def pass_days(cache, days):
    for path in cache.rglob("*"):
        if "content" not in path.relative_to(cache).parts[:-1]:
            then = path.lstat().st_mtime - days * pruning.DAY
            os.utime(path, (then, then), follow_symlinks=False)


def add_something(cache):
    Store(cache).remembered(time.monotonic_ns(), str)


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def bundle(tmp_path):
    with tarfile.open(tmp_path / "bundle.tar", "w") as archive:
        archive.add(publish(tmp_path / "source", "1.34.3"), ".")
    return tmp_path / "bundle.tar"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    for version in ("1.34.1", "1.34.2", "1.34.3", "1.34.4"):
        publish(tmp_path / "mirror", version)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_copies_of_an_archive_are_unpacked_once(cache, bundle, tmp_path):
    content = Store(cache).unpacked(bundle)
    inode = content.stat().st_ino
    os.utime(bundle, (1, 1))
    for copy in (bundle, Path(shutil.copy(bundle, tmp_path / "copy.tar"))):
        assert Store(cache).unpacked(copy) == content
        assert content.stat().st_ino == inode
    with tarfile.open(bundle, "a") as archive:
        archive.add(write(tmp_path / "more"), "more")
    assert (Store(cache).unpacked(bundle) / "more").exists()
    assert not (content / "more").exists()


@pytest.mark.parametrize("damage", [Path.unlink, write, lambda file: shutil.rmtree(file.parents[6])])
def test_a_damaged_copy_is_unpacked_again(cache, bundle, damage):
    damage(Store(cache).unpacked(bundle) / KUBELET.format("1.34.3"))
    assert (Store(cache).unpacked(bundle) / KUBELET.format("1.34.3")).read_text() == "1.34.3"


def test_a_changed_copy_goes_with_the_next_pruning(cache, bundle):
    write(Store(cache).unpacked(bundle) / ".DS_Store")
    assert not (Store(cache).unpacked(bundle) / ".DS_Store").exists()
    assert len(list(cache.rglob(".DS_Store"))) == 1
    pruning.prune(cache, has_downloaded=True)
    assert not list(cache.rglob(".DS_Store"))


def test_nothing_is_deleted_behind_a_link_that_stands_for_a_changed_copy(cache, bundle, tmp_path):
    content = Store(cache).unpacked(bundle)
    content.symlink_to(content.rename(tmp_path / "other-disk"))
    mine = write(content / "mine.txt").resolve()
    assert (Store(cache).unpacked(bundle) / KUBELET.format("1.34.3")).read_text() == "1.34.3"
    pruning.prune(cache, has_downloaded=True)
    assert mine.exists() and (mine.parent / KUBELET.format("1.34.3")).exists()


def test_an_archive_that_is_replaced_meanwhile_is_not_kept_under_the_old_checksum(cache, bundle, monkeypatch):
    unpack = store.unpack
    monkeypatch.setattr(store, "unpack", lambda *both: (os.utime(bundle, (1, 1)), unpack(*both)))
    with pytest.raises(SlipwayError, match="changed while it was read"):
        Store(cache).unpacked(bundle)
    assert not list(cache.glob("*/content"))


def test_folders_share_a_release_but_each_ones_file_is_checked(cache, tmp_path):
    one, two = (publish(tmp_path / name, "1.34.3") for name in ("one", "two"))
    assert kubelet(Store(cache, folder=one)) == kubelet(Store(cache, folder=two))
    write(two / KUBELET.format("1.34.3"), "rotten")
    with pytest.raises(SlipwayError, match="wrong checksum"):
        kubelet(Store(cache, folder=two))
    (two / KUBELET.format("1.34.3")).unlink()
    with pytest.raises(SlipwayError, match="kubelet cannot be read"):
        kubelet(Store(cache, folder=two))


def use(cache, bundle):
    source = Store(cache, folder=Store(cache).unpacked(bundle))
    kubelet(source)
    source.compressed(source.programs("kubelet", "1.34.3", "amd64")["/usr/local/bin/kubelet"], cache.parent)
    return set(cache.iterdir()) - {cache / pruning.LOCK}


def test_what_can_be_made_again_goes_after_30_days_without_use(cache, bundle):
    made = use(cache, bundle)
    pass_days(cache, 29)
    add_something(cache)
    assert made < set(cache.iterdir())
    pass_days(cache, 2)
    add_something(cache)
    assert len(list(cache.iterdir())) == len([pruning.LOCK, "something", "something"])
    assert kubelet(Store(cache, folder=Store(cache).unpacked(bundle))).read_text() == "1.34.3"


def test_what_is_in_use_stays(cache, bundle):
    made = use(cache, bundle)
    pass_days(cache, 400)
    use(cache, bundle)
    pruning.prune(cache, has_downloaded=True)
    # Passing the days has changed the program's stamp, which names its compressed copy.
    assert len(made - set(cache.iterdir())) == 1
    assert len(list(cache.glob("*/content.gz"))) == 1


def test_a_run_that_adds_nothing_does_not_look_through_the_cache(cache, bundle, monkeypatch):
    made = use(cache, bundle)
    monkeypatch.setattr(pruning, "prune", lambda *_args, **_options: pytest.fail("pruned"))
    assert use(cache, bundle) == made


def test_downloads_go_only_after_a_year_and_when_another_has_just_succeeded(cache, mirror, bundle, tmp_path):
    unused, running = (kubelet(Store(cache, mirror), version) for version in ("1.34.1", "1.34.2"))
    manifest = Store(cache, mirror).pinned(KUBELET.format("1.34.1"), hashlib.sha256(b"1.34.1").hexdigest())
    Store(cache).keep("chart", write(tmp_path / "chart.tgz", "chart"))
    pass_days(cache, 360)
    kubelet(Store(cache, mirror), "1.34.3")
    pass_days(cache, 10)
    use(cache, bundle)
    with pytest.raises(SlipwayError, match="404"):
        kubelet(Store(cache, mirror), "1.34.9")
    assert unused.exists()
    Store(cache, mirror).local_digests("kubelet", "1.34.2", "amd64")
    kubelet(Store(cache, mirror), "1.34.4")
    assert (unused.parent.exists(), running.exists(), manifest.exists()) == (False, True, True)
    assert Store(cache).kept("chart").read_text() == "chart"


@pytest.mark.parametrize(
    "files",
    [
        {f"{NAME}/lock": "", f"{NAME}/content/images/pause.tar": ""},
        {f"{NAME}/lock": "", f"{NAME}/index.json": json.dumps({"origin": [[1, 2, 3]], "programs": {}})},
        {f"{NAME}/lock": "", f"{NAME}/index.json": "{"},
        {f"{NAME}/lock": "", f"{NAME}/draft": ""},
        {"partial-ab_d1234/download": ""},
    ],
)
def test_what_earlier_releases_and_killed_runs_left_goes_too(cache, files):
    made = [write(cache / name, text) for name, text in files.items()]
    pass_days(cache, 31)
    add_something(cache)
    assert not made[0].parent.exists()


def test_a_bundle_stays_while_an_earlier_release_uses_it(cache):
    made = [write(cache / NAME / name) for name in ("lock", "content/file")]
    pass_days(cache, 31)
    made[0].open("w").close()
    add_something(cache)
    assert made[1].exists()


def test_only_slipways_own_goes_and_no_link_is_followed(cache, tmp_path):
    names = ["galaxy-check/lock", "notes.json", f"{NAME}/mine", f"{NAME}.tar", "partial-backup_1/mine", "mine.gone/a"]
    others = [write(cache / name) for name in names]
    others += [write(tmp_path / "outside" / name) for name in ("lock", "content/file")]
    links = [cache / name for name in ("a" * 32, "b" * 32 + ".json", "c" * 32 + ".gone")]
    entry = write(cache / ("d" * 32) / "lock").parent
    for link in (*links, entry / "content"):
        link.symlink_to(tmp_path / "outside")
    pass_days(tmp_path, 400)
    pruning.prune(cache, has_downloaded=True)
    assert [path for path in (*others, *links, entry) if not path.exists()] == [entry]


def test_an_entry_with_a_mount_stays_even_if_the_cache_is_a_link_to_a_volume(cache, tmp_path, monkeypatch):
    volume = tmp_path / "volume"
    locks = [write(volume / name / "lock") for name in ("a" * 32, "b" * 32, "c" * 32 + ".gone", "d" * 32)]
    points = ["/", volume, locks[0].parent, locks[1].with_name("content"), locks[2].with_name("content")]
    monkeypatch.setattr(mounts, "mounted", lambda: list(map(str, points)))
    cache.symlink_to(volume)
    pass_days(volume, 31)
    add_something(cache)
    assert [lock.exists() for lock in locks] == [True, True, True, False]


def test_a_killed_pruning_leaves_no_half_entry_and_the_next_finishes_it(cache, bundle, monkeypatch):
    made = use(cache, bundle)
    pass_days(cache, 31)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda *_args, **_options: sys.exit())
        with pytest.raises(SystemExit):
            pruning.prune(cache)
    assert not made & set(cache.iterdir())
    assert list(cache.glob("*.gone"))
    use(cache, bundle)
    pass_days(cache, 2)
    add_something(cache)
    assert not list(cache.glob("*.gone"))


def test_a_run_that_comes_during_a_pruning_waits_and_makes_the_entry_again(cache, bundle):
    entry = Store(cache).unpacked(bundle).parent
    pass_days(cache, 31)
    with ThreadPoolExecutor(1) as runs, (cache / pruning.LOCK).open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run = runs.submit(Store(cache).unpacked, bundle)
        assert not wait([run], 0.2).done
        entry.rename(f"{entry}.gone")
    assert (run.result() / KUBELET.format("1.34.3")).read_text() == "1.34.3"


def test_the_tests_leave_the_users_cache_alone(tmp_path_factory):
    assert default_cache().is_relative_to(tmp_path_factory.getbasetemp())
    assert not default_cache().with_name("slipway-lab").resolve().is_relative_to(tmp_path_factory.getbasetemp())
