import json
import random
import tarfile

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts import bundle, images
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.releases import BUILDS
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.store import Store
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.unpacking import unpack
from unit.archives import tar

LARGE = random.Random(0).randbytes(50_000)


def link(target, kind=tarfile.SYMTYPE):
    return {"type": kind, "linkname": target}


def unpacked(tmp_path, content):
    (tmp_path / "archive").write_bytes(content)
    unpack(tmp_path / "archive", tmp_path / "out")
    return tmp_path / "out"


def test_links_become_copies_and_modes_become_plain(tmp_path):
    members = {
        "./bin/a": b"text",
        "bin/soft": link("a"),
        "hard": link("./bin/a", tarfile.LNKTYPE),
        "run": {"mode": 0o4777},
    }
    out = unpacked(tmp_path, tar(members, "gz"))
    assert [(out / name).read_bytes() for name in ("bin/a", "bin/soft", "hard")] == [b"text"] * 3
    assert not any(path.is_symlink() for path in out.rglob("*"))
    assert [(out / name).stat().st_mode & 0o7777 for name in ("bin/a", "run")] == [0o644, 0o755]


@pytest.mark.parametrize("name", ["../outside", "a/../../outside", "{folder}/outside"])
def test_a_member_outside_the_folder_is_refused(tmp_path, name):
    with pytest.raises(SlipwayError, match="outside its folder"):
        unpacked(tmp_path, tar({name.format(folder=tmp_path): b"text"}))
    assert not (tmp_path / "outside").exists()


@pytest.mark.parametrize(
    "member", [link("../outside"), link("../outside", tarfile.LNKTYPE), link("a"), {"type": tarfile.FIFOTYPE}]
)
def test_a_member_that_is_no_file_of_the_archives_own_is_refused(tmp_path, member):
    (tmp_path / "outside").write_text("private")
    with pytest.raises(SlipwayError, match="no file of the archive's own"):
        unpacked(tmp_path, tar({"a": member}))
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.parametrize(
    "content", [b"", b"<html>", tar({"a": LARGE})[:20_000], tar({"a": LARGE}, "gz")[:20_000]], ids=len
)
def test_a_truncated_archive_is_refused(tmp_path, content):
    with pytest.raises(SlipwayError, match="truncated"):
        unpacked(tmp_path, content)


def test_a_compressed_archive_with_a_changed_byte_is_refused(tmp_path):
    whole = tar({"a": LARGE}, "gz")
    with pytest.raises(SlipwayError, match="truncated"):
        unpacked(tmp_path, whole[:25_000] + bytes([whole[25_000] ^ 1]) + whole[25_001:])


@pytest.fixture(params=["bundle.tar", "bundle.tar.gz"])
def bundled(tmp_path, request):
    for name in ("release/kubelet", "images/pause.tar"):
        (tmp_path / "source" / name).parent.mkdir(parents=True)
        (tmp_path / "source" / name).write_text(name)
    bundle.write(tmp_path / "source", bundle.Manifest({"etcd": "3.5.26"}), tmp_path / "new" / request.param)
    (written,) = (tmp_path / "new").iterdir()
    assert written.read_bytes().startswith(b"\x1f\x8b") == request.param.endswith("gz")
    return unpacked(tmp_path, written.read_bytes())


def read(folder):
    return bundle.read(folder, Store(folder.parent / "cache"))


def test_a_bundle_lists_its_versions_and_members(bundled):
    manifest = read(bundled)
    assert (manifest.versions, list(manifest.sha256)) == ({"etcd": "3.5.26"}, ["images/pause.tar", "release/kubelet"])


def test_a_bundle_holds_the_versions_that_it_was_made_for_and_a_mirror_all_that_it_has(bundled, tmp_path):
    mirror = tmp_path / "v9.9.9/[mirror]"
    for name, version in (
        ("etcd", "3.5.33"),
        ("etcd", "3.6.14"),
        ("containerd-static", "2.3.4"),
        ("kubelet", "1.35.1"),
    ):
        for folder in (mirror, bundled):
            file = folder / BUILDS[name].location("{file}", version, "amd64")
            file.parent.mkdir(parents=True)
            file.touch()
    held = bundle.held_versions(mirror, read(mirror))
    assert held == {"etcd": ["3.5.33", "3.6.14"], "containerd": ["2.3.4"], "kubernetes": ["1.35.1"]}
    assert bundle.held_versions(bundled, read(bundled)) == {"etcd": ["3.5.26"]}


def test_missing_and_damaged_members_are_named_together(bundled):
    (bundled / "images/pause.tar").unlink()
    (bundled / "release/kubelet").write_text("another")
    with pytest.raises(SlipwayError, match=r"missing: images/pause\.tar; and these are damaged: release/kubelet"):
        read(bundled)


@pytest.mark.parametrize(("text", "cause"), [("{", "damaged"), ("[]", "damaged"), ('{"format": 2}', "newer Slipway")])
def test_a_manifest_that_cannot_be_read_is_refused_but_a_mirror_needs_none(tmp_path, text, cause):
    assert read(tmp_path) == bundle.Manifest()
    (tmp_path / bundle.MANIFEST).write_text(text)
    with pytest.raises(SlipwayError, match=cause):
        read(tmp_path)


@pytest.mark.parametrize(
    ("name", "full"),
    [
        ("busybox", "docker.io/library/busybox:latest"),
        ("docker.io/busybox:1", "docker.io/library/busybox:1"),
        ("openyurt/yurthub:v1.7.0", "docker.io/openyurt/yurthub:v1.7.0"),
        ("localhost/a", "localhost/a:latest"),
        ("near:5000/a:1@sha256:ab", "near:5000/a@sha256:ab"),
        ("near:5000/a@sha256:ab", "near:5000/a@sha256:ab"),
        ("busybox:1@sha256:ab", "docker.io/library/busybox@sha256:ab"),
        ("index.docker.io/busybox:1", "docker.io/library/busybox:1"),
        ("near:5000/a", "near:5000/a:latest"),
        ("registry.k8s.io/pause@sha256:ab", "registry.k8s.io/pause@sha256:ab"),
    ],
)
def test_an_image_is_named_as_containerd_does(name, full):
    assert images.full_name(name) == full


def names_in(tmp_path, documents):
    (tmp_path / "images.tar").write_bytes(tar({name: json.dumps(each).encode() for name, each in documents.items()}))
    return images.names_in(tmp_path / "images.tar")


def test_the_names_in_an_image_archive(tmp_path):
    docker = {"./manifest.json": [{"RepoTags": ["busybox:1"]}, {"RepoTags": None}]}
    assert names_in(tmp_path, docker) == ["docker.io/library/busybox:1"]
    notes = [
        {"io.containerd.image.name": "a.example/a:1", "org.opencontainers.image.ref.name": "1"},
        {"org.opencontainers.image.ref.name": "b.example/b:2"},
        {"org.opencontainers.image.ref.name": "only-a-tag"},
    ]
    index = {"manifests": [{}, *({"annotations": each} for each in notes)]}
    assert names_in(tmp_path, {**docker, "index.json": index}) == ["a.example/a:1", "b.example/b:2"]


@pytest.mark.parametrize("documents", [{"other": 1}, {"index.json": []}, {"manifest.json": [{}]}])
def test_what_is_no_image_archive_is_refused(tmp_path, documents):
    with pytest.raises(SlipwayError, match="not an image archive"):
        names_in(tmp_path, documents)


def test_images_are_found_at_any_depth_but_not_in_a_schema():
    pod = {"initContainers": [{"image": "a"}], "containers": [{"image": "b"}, {"name": "patched"}]}
    schema = {"properties": {"containers": {"type": "array"}, "image": "c"}}
    assert sorted(images.named_in([{"spec": {"template": {"spec": pod}}}, schema])) == ["a", "b"]
