import hashlib
import io
import json
import tarfile

import pytest
from labkit import bundle, debian, images, machine, programs, upstream
from labkit.cache import cached
from labkit.shell import LabError


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(machine, "architecture", lambda: "arm64")


def test_an_interrupted_build_is_redone_from_nothing():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("thing", 1, interrupted)
    entry = cached("thing", 1, lambda folder: (folder / "whole").touch())
    assert [file.name for file in entry.iterdir()] == ["whole"]


def test_each_recipe_is_built_once():
    builds = []
    entries = [cached("thing", recipe, builds.append) for recipe in (1, 1, 2)]
    assert entries[0] == entries[1] != entries[2]
    assert len(builds) == 2


@pytest.mark.parametrize(("packaged", "expected"), [("1.7.24~ds1-6+deb13u2\n", "1.7.24"), ("1:1.37.0-6", "1.37.0")])
def test_debian_versions_lose_their_decoration(packaged, expected):
    assert debian.upstream_version(packaged) == expected


def test_a_download_must_match_its_checksum(tmp_path):
    release = tmp_path / "kubelet"
    release.write_bytes(b"program")
    (tmp_path / "kubelet.sha256").write_text(hashlib.sha256(b"program").hexdigest())
    upstream.download(release.as_uri(), tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == b"program"

    release.write_bytes(b"damaged")
    with pytest.raises(LabError, match="does not match its published checksum"):
        upstream.download(release.as_uri(), tmp_path / "copy")


def test_missing_binaries_are_named_with_the_architecture(tmp_path):
    with pytest.raises(LabError, match="Kubernetes binaries for arm64 are missing"):
        upstream.download((tmp_path / "absent").as_uri(), tmp_path / "copy")


def test_a_repacked_release_looks_official(tmp_path):
    for program in ("etcd", "etcdctl", "etcdutl"):
        (tmp_path / program).write_text(program)
    bundle.add_etcd(tmp_path / "bundle", "3.5.16", tmp_path)

    archive = tmp_path / "bundle/github.com/etcd-io/etcd/releases/download/v3.5.16/etcd-v3.5.16-linux-arm64.tar.gz"
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    assert archive.with_name("SHA256SUMS").read_text() == f"{digest}  {archive.name}\n"
    with tarfile.open(archive) as members:
        assert members.extractfile("etcd-v3.5.16-linux-arm64/etcdutl").read() == b"etcdutl"


def test_only_programs_that_are_there_can_be_chosen(tmp_path, monkeypatch):
    for folder in ("etcd/3.6.14", "etcd/3.7.1"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "etcd/3.6.14/etcd").touch()
    monkeypatch.setenv("LAB_PROGRAMS", str(tmp_path))
    monkeypatch.setenv("LAB_VERSIONS", "etcd=3.6.14")
    assert programs.chosen(programs.found()) == {"etcd": "3.6.14"}
    monkeypatch.setenv("LAB_VERSIONS", "etcd=3.7.1")
    with pytest.raises(LabError, match=r"names etcd=3\.7\.1, but LAB_PROGRAMS has etcd=3\.6\.14$"):
        programs.chosen(programs.found())


def test_an_image_leads_from_its_name_to_its_program(tmp_path):
    (tmp_path / "coredns").write_bytes(b"program")
    with tarfile.open(fileobj=io.BytesIO(images.coredns(tmp_path / "coredns", "1.8.4"))) as archive:
        files = {member.name: archive.extractfile(member).read() for member in archive}

    def blob(descriptor):
        content = files[f"blobs/{descriptor['digest'].replace(':', '/')}"]
        assert descriptor["digest"] == f"sha256:{hashlib.sha256(content).hexdigest()}"
        return content

    (entry,) = json.loads(files["index.json"])["manifests"]
    manifest = json.loads(blob(entry))
    assert entry["annotations"]["io.containerd.image.name"] == "lab.local/coredns:1.8.4"
    assert json.loads(blob(manifest["config"]))["config"] == {"Entrypoint": ["/coredns"], "User": "65532:65532"}
    with tarfile.open(fileobj=io.BytesIO(blob(manifest["layers"][0]))) as layer:
        assert layer.extractfile("coredns").read() == b"program"
