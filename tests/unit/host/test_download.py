import random
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.errors import DeadlineExceeded, SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import download
from unit.archives import tar

LARGE = random.Random(0).randbytes(50_000)
RELEASE = tar({"etcd-v3/README": b"text", "etcd-v3/etcd": b"server", "etcd-v3/etcdctl": LARGE}, "gz")
# Path -> the body, and the length that is announced.
FILES = {
    "/kubelet": (b"program", 7),
    "/etcd.tgz": (RELEASE, len(RELEASE)),
    "/truncated.tgz": (RELEASE[:20_000], 20_000),
}


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        body, length = FILES.get(self.path, (b"", 0))
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_arguments):
        pass


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    draft = tmp_path / "draft"
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:

        def fetch(path, members, seconds=60):
            url = f"http://127.0.0.1:{server.server_port}{path}"
            return {each: draft.read_bytes() for each in download.programs(url, members, str(draft), Deadline(seconds))}

        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield fetch
        server.shutdown()


def test_a_plain_program(fetch):
    assert fetch("/kubelet", {"/bin/kubelet": None}) == {"/bin/kubelet": b"program"}


def test_only_the_wanted_members_of_an_archive_and_nothing_left_behind(fetch, tmp_path):
    assert fetch("/etcd.tgz", {"/bin/a": "etcd", "/bin/b": "etcdctl"}) == {"/bin/a": b"server", "/bin/b": LARGE}
    assert [each.name for each in tmp_path.iterdir()] == ["draft"]


@pytest.mark.parametrize(
    ("path", "member", "cause"),
    [
        ("/absent", None, "cannot download .*404"),
        ("/etcd.tgz", "etcdutl", "lacks /bin/a"),
        ("/truncated.tgz", "etcdctl", "cannot download"),
        ("/kubelet", "etcd", "cannot download"),
    ],
)
def test_a_failure_names_the_url(fetch, path, member, cause):
    with pytest.raises(SlipwayError, match=cause) as caught:
        fetch(path, {"/bin/a": member})
    assert path in str(caught.value)


def test_the_deadline_ends_a_download(fetch):
    with pytest.raises(DeadlineExceeded, match="while downloading"):
        fetch("/kubelet", {"/bin/kubelet": None}, seconds=0)
