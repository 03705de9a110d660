import base64
import hashlib
import io
import shutil
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.store import Store

KUBELET = "dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubelet"
COREDNS = "github.com/coredns/coredns/releases/download/v1.12.1/coredns_1.12.1_linux_amd64.tgz"
# Release, version, folder, file, checksum file, members. ARCH stands for the architecture.
OFFICIAL = [
    ("kubectl", "1.34.3", "dl.k8s.io/release/v1.34.3/bin/linux/ARCH", "kubectl", "kubectl.sha256", []),
    (
        "etcd",
        "3.5.26",
        "github.com/etcd-io/etcd/releases/download/v3.5.26",
        "etcd-v3.5.26-linux-ARCH.tar.gz",
        "SHA256SUMS",
        [f"etcd-v3.5.26-linux-ARCH/{name}" for name in ("etcd", "etcdctl", "etcdutl")],
    ),
    (
        "containerd",
        "1.7.29",
        "github.com/containerd/containerd/releases/download/v1.7.29",
        "containerd-1.7.29-linux-ARCH.tar.gz",
        "containerd-1.7.29-linux-ARCH.tar.gz.sha256sum",
        ["bin/containerd", "bin/containerd-shim-runc-v2", "bin/ctr"],
    ),
    ("runc", "1.3.3", "github.com/opencontainers/runc/releases/download/v1.3.3", "runc.ARCH", "runc.sha256sum", []),
    (
        "cni-plugins",
        "1.8.0",
        "github.com/containernetworking/plugins/releases/download/v1.8.0",
        "cni-plugins-linux-ARCH-v1.8.0.tgz",
        "cni-plugins-linux-ARCH-v1.8.0.tgz.sha256",
        ["./bridge", "./host-local", "./loopback", "./portmap"],
    ),
    (
        "coredns",
        "1.12.1",
        "github.com/coredns/coredns/releases/download/v1.12.1",
        "coredns_1.12.1_linux_ARCH.tgz",
        "coredns_1.12.1_linux_ARCH.tgz.sha256",
        ["coredns"],
    ),
]


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def archive(members):
    """Bytes make a file, and text a symbolic link."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
                tar.addfile(member)
            else:
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


class Files(BaseHTTPRequestHandler):
    def do_GET(self):
        site, name = self.server, self.path[1:]
        site.requests.append(name)
        if site.login and self.headers["Authorization"] != f"Basic {base64.b64encode(site.login).decode()}":
            self.answer(401, b"", {"WWW-Authenticate": 'Basic realm="mirror"'})
        elif (site.root / name).is_file():
            self.answer(200, (site.root / name).read_bytes(), site.headers.get(name, {}))
        else:
            self.answer(404, b"", {})

    def answer(self, status, content, headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)


class Site(HTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Files)
        self.root, self.cache = folder / "site", folder / "cache"
        self.requests, self.headers, self.login = [], {}, None

    def write(self, name, content):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(content)

    def publish(self, name, content):
        self.write(name, content)
        self.write(f"{name}.sha256", sha256(content).encode())

    def mirror(self, login=""):
        return Store(self.cache, f"http://{login}127.0.0.1:{self.server_port}")

    def folder(self):
        return Store(self.cache, folder=self.root)


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Site(tmp_path) as server:
        server.publish(KUBELET, b"kubelet")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(params=["mirror", "folder"])
def new_store(request, site):
    return getattr(site, request.param)


def content(artifact):
    found = Path(artifact.source).read_bytes()
    assert artifact.digest == sha256(found)
    return found


def kubelet(store):
    return store.programs("kubelet", "1.34.3", "amd64")["/usr/local/bin/kubelet"]


def coredns(store):
    return store.programs("coredns", "1.12.1", "amd64")["/usr/local/bin/coredns"]


@pytest.mark.parametrize("release", OFFICIAL, ids=lambda release: release[0])
def test_each_architecture_gets_its_programs_from_the_official_layout(site, new_store, release):
    name, version, folder, file, checksums, members = release
    for arch in ("amd64", "arm64"):
        programs = {member.replace("ARCH", arch): f"{Path(member).name} {arch}".encode() for member in members}
        published = archive({**programs, "README.md": b""}) if members else f"{name} {arch}".encode()
        site.write(f"{folder}/{file}".replace("ARCH", arch), published)
        with (site.root / f"{folder}/{checksums}".replace("ARCH", arch)).open("a") as listing:
            listing.write(f"{sha256(published)}  {file.replace('ARCH', arch)}\n")
    store = new_store()
    found = {arch: store.programs(name, version, arch) for arch in ("amd64", "arm64")}
    target = "/opt/cni/bin" if name == "cni-plugins" else "/usr/local/bin"
    names = [Path(member).name for member in members or [name]]
    for arch, programs in found.items():
        expected = {f"{target}/{each}": f"{each} {arch}".encode() for each in names}
        assert {path: content(artifact) for path, artifact in programs.items()} == expected


def test_a_release_is_fetched_once_even_by_workers_that_start_together(site):
    with ThreadPoolExecutor(4) as workers:
        found = list(workers.map(lambda _: kubelet(site.mirror()), range(4)))
    assert found == [kubelet(site.mirror())] * 4
    assert site.requests == [f"{KUBELET}.sha256", KUBELET]


def test_a_cache_that_was_moved_still_serves(site, tmp_path):
    kubelet(site.mirror())
    site.cache = site.cache.rename(tmp_path / "moved")
    shutil.rmtree(site.root)
    assert content(kubelet(site.mirror())) == b"kubelet"


@pytest.mark.parametrize(
    "listing",
    [
        "\ufeff{upper}\r\n",
        "{digest} *out/kubelet\n",
        "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n{other}  kubelet.asc\n{digest}  kubelet\n",
    ],
)
def test_checksums_are_read_whatever_wrote_them(site, listing):
    digest = sha256(b"kubelet")
    site.write(f"{KUBELET}.sha256", listing.format(digest=digest, upper=digest.upper(), other="0" * 64).encode())
    assert kubelet(site.folder()).digest == digest


@pytest.mark.parametrize(
    ("name", "replacement", "message"),
    [
        (KUBELET, b"other", f"wrong checksum: its SHA-256 is {sha256(b'other')}"),
        (KUBELET, None, "amd64/kubelet cannot be read"),
        (f"{KUBELET}.sha256", None, "kubelet.sha256 cannot be read"),
        (f"{KUBELET}.sha256", b"<html>Sign in</html>", "no SHA-256 checksum for kubelet"),
    ],
)
def test_a_bad_source_is_refused_and_not_cached(site, new_store, name, replacement, message):
    (site.root / name).unlink()
    if replacement:
        site.write(name, replacement)
    with pytest.raises(SlipwayError, match=message):
        kubelet(new_store())
    assert not list(site.cache.glob("partial-*"))
    site.publish(KUBELET, b"kubelet")
    assert content(kubelet(new_store())) == b"kubelet"


def test_a_failure_is_not_tried_again_for_each_host(site):
    store = site.mirror()
    for _ in range(3):
        with pytest.raises(SlipwayError, match="404"):
            coredns(store)
    assert len(site.requests) == 1


def test_a_truncated_download_is_not_blamed_on_the_published_file(site):
    site.write(KUBELET, b"kub")
    site.headers[KUBELET] = {"Content-Length": 7}
    with pytest.raises(SlipwayError, match="ended 4 bytes early"):
        kubelet(site.mirror())


def test_an_archive_that_is_served_as_gzip_encoded_is_taken_as_it_is(site):
    site.publish(COREDNS, archive({"coredns": b"dns"}))
    site.headers[COREDNS] = {"Content-Encoding": "gzip"}
    assert content(coredns(site.mirror())) == b"dns"


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("kubelet", None),
        ("kubelet", b"rot"),
        ("index.json", b"\xff"),
        ("index.json", b"[]"),
        ("index.json", b'{"origin": [], "programs": {}}'),
    ],
)
def test_a_damaged_cache_is_filled_again(site, name, damage):
    damaged = Path(kubelet(site.mirror()).source).with_name(name)
    damaged.unlink()
    if damage:
        damaged.write_bytes(damage)
    assert content(kubelet(site.mirror())) == b"kubelet"


def test_a_file_that_changes_in_a_folder_is_noticed(site):
    kubelet(site.folder())
    site.publish(KUBELET, b"patched kubelet")
    digests = site.folder().local_digests("kubelet", "1.34.3", "amd64")
    assert digests == {"/usr/local/bin/kubelet": sha256(b"patched kubelet")}


def test_local_digests_neither_download_nor_fail(site):
    assert site.mirror().local_digests("kubelet", "1.34.3", "amd64") == {}
    assert site.folder().local_digests("kubelet", "1.0.0", "amd64") == {}
    assert not site.requests


def test_a_local_file_is_hashed_again_when_it_or_its_memo_changes(site):
    assert content(site.folder().local_file(site.root / KUBELET)) == b"kubelet"
    (memo,) = site.cache.glob("*.json")
    for damage in (b"\xff" * 64, b"\0" * 64):
        memo.write_bytes(damage)
        assert content(site.folder().local_file(site.root / KUBELET)) == b"kubelet"
    site.write(KUBELET, b"new")
    assert content(site.folder().local_file(site.root / KUBELET)) == b"new"


def test_no_member_decides_where_it_lands(site, tmp_path):
    members = {"up": str(tmp_path), "up/escaped": b"", f"{tmp_path}/escaped": b"", "../../coredns": b"dns"}
    site.publish(COREDNS, archive(members))
    assert content(coredns(site.folder())) == b"dns"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "site"]


@pytest.mark.parametrize(
    ("published", "message"),
    [
        (archive({"coredns": "../../site/" + KUBELET}), "lacks coredns"),
        (b"<html>", "not a readable archive"),
        (archive({"coredns": b"".join(sha256(bytes(n)).encode() for n in range(999))})[:20000], "not a readable"),
    ],
    ids=["link", "page", "cut"],
)
def test_an_archive_without_the_program_is_refused(site, published, message):
    site.publish(COREDNS, published)
    with pytest.raises(SlipwayError, match=message):
        coredns(site.folder())


@pytest.mark.parametrize(
    ("typed", "password"), [("hunter2", "hunter2"), ("p%40%2Fhunter2", "p@/hunter2"), ("p@hunter2", "p@hunter2")]
)
def test_a_mirrors_login_is_used_and_never_shown(site, typed, password):
    site.login = f"me:{password}".encode()
    assert content(kubelet(site.mirror(f"me:{typed}@"))) == b"kubelet"
    for login, status in ((f"me:{typed}@", 404), (f"you:{typed}@", 401)):
        with pytest.raises(SlipwayError, match=rf"^http://127\.0\.0\.1:\d+/github.*{status}") as refusal:
            coredns(site.mirror(login))
        assert "hunter2" not in str(refusal.value)


def test_a_new_password_keeps_the_cache(site):
    assert kubelet(site.mirror("me:old@")) == kubelet(site.mirror("me:new@"))


@pytest.mark.parametrize("mirror", ["me:hunter2@127.0.0.1", "http://127.0.0.1:hunter2/x@127.0.0.1"])
def test_a_malformed_mirror_is_refused_without_being_shown(site, mirror):
    with pytest.raises(SlipwayError, match="it must be") as refusal:
        kubelet(Store(site.cache, mirror))
    assert "hunter2" not in str(refusal.value)
