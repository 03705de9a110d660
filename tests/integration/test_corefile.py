"""What old and new releases of CoreDNS make of Slipway's Corefile, on the loopback. These need no lab."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.components import coredns
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.probes import Resolves
from ansible_collections.slipway.k8s.plugins.module_utils.host.services import coredns_trial
from harness import naming, programs
from harness.control_plane import free_port
from labkit import upstream

pytestmark = pytest.mark.full
FIRST = "kubernetes.default.svc.cluster.local"
ENVIRONMENT = {"PATH": os.defpath, "KUBE_FEATURE_WatchListClient": "false"}
EXTRA = """
# A brace in a comment: {
rewrite name api.example.org kubernetes.default.svc.cluster.local
cache 5
(quiet) {
    errors
}
text.example:53 {
    import quiet
    template IN TXT {
        answer "{{ .Name }} 60 IN TXT \\"100% $HOME # }\\""
    }
}
"""


class Api(BaseHTTPRequestHandler):
    """Lists one Service, and then has nothing to tell."""

    def do_GET(self):
        spec = {"clusterIP": "10.96.0.1", "clusterIPs": ["10.96.0.1"], "ports": [{"port": 443}]}
        kind, items = {
            "services": ("ServiceList", [{"metadata": {"name": "kubernetes", "namespace": "default"}, "spec": spec}]),
            "namespaces": ("NamespaceList", [{"metadata": {"name": "default"}}]),
        }.get(urlsplit(self.path).path.rpartition("/")[2], ("", []))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        if "watch=true" in self.path:
            self.server.ended.wait(120)
            return
        listed = {
            "metadata": {"resourceVersion": "1"},
            "items": items,
            **({"apiVersion": "v1", "kind": kind} if kind else {}),
        }
        self.wfile.write(
            json.dumps({"major": "1", "minor": "34"} if self.path.startswith("/version") else listed).encode()
        )

    def log_message(self, *_words):
        pass


@pytest.fixture(params=["the lab's", "1.14"])
def program(request):
    folder = upstream.fetch_coredns() if request.param == "the lab's" else programs.release("coredns", request.param)
    return str(folder / "coredns")


@pytest.fixture
def corefile_of():
    with ThreadingHTTPServer(("127.0.0.1", 0), Api) as api:
        api.ended = threading.Event()
        threading.Thread(target=api.serve_forever, daemon=True).start()

        def make(**settings):
            ranges = {"pod_cidr": "10.244.0.0/16", "service_cidr": "10.96.0.0/16"}
            spec, url = (
                coredns.Spec("edge", address="127.0.0.1", **ranges, **settings),
                f"http://127.0.0.1:{api.server_port}",
            )
            return lambda address, port: coredns.host_corefile(spec, address, port).replace(layout.HUB_URL, url)

        yield make
        api.ended.set()
        api.shutdown()


@contextlib.contextmanager
def name_server(address, answer):
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM) as link:
        link.bind((address, 0))
        threading.Thread(target=naming.serve, args=(link, answer), daemon=True).start()
        yield layout.host_port(address, link.getsockname()[1])


@contextlib.contextmanager
def serving(program, corefile_at, folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "Corefile").write_text(corefile_at("127.0.0.1", port))
    with subprocess.Popen([program, "-conf", folder / "Corefile"], env=ENVIRONMENT) as process:
        try:
            Deadline(30).wait("an answer", Resolves("127.0.0.1", port, FIRST).problem)
            yield lambda name, kind="A": naming.ask("127.0.0.1", port, name, kind)
        finally:
            process.kill()


def test_each_name_is_answered_by_whom_it_belongs_to(program, corefile_of, tmp_path):
    with name_server("127.0.0.1", "192.0.2.1") as one, name_server("::1", "192.0.2.2") as another:
        zones = {"corp.example": one, "_lab.corp.example": [another], "local": one, "10.0.0.0/8": one}
        hosts = {"git.corp.example": ["10.1.2.3", "2001:db8::3"], "printer": "192.0.2.9"}
        with serving(program, corefile_of(zones=zones, hosts=hosts, extra=EXTRA), tmp_path) as ask:
            assert ask("www.corp.example") == ask("nas.local") == ["192.0.2.1"]
            assert ask("www._lab.corp.example") == ["192.0.2.2"]
            assert (ask("git.corp.example"), ask("git.corp.example", "AAAA")) == (["10.1.2.3"], ["2001:db8::3"])
            assert (ask("printer"), ask("printer", "AAAA"), ask("localhost")) == (["192.0.2.9"], [], [])
            assert ask("3.2.1.10.in-addr.arpa", "PTR") == ["git.corp.example"]
            # Inside the zones `local` and 10.0.0.0/8.
            assert ask(FIRST) == ask("api.example.org") == ["10.96.0.1"]
            assert ask("1.0.96.10.in-addr.arpa", "PTR") == [FIRST]
            assert ask("a.text.example", "TXT") == ["100% $HOME # }"]


@pytest.mark.parametrize(
    ("extra", "reason"),
    [
        ("lgo", "CoreDNS says: .*Unknown directive 'lgo'"),
        ("cache soon {\n  succes 5\n}", "CoreDNS says: .*plugin/cache"),
        ("acl {\n  block\n}", f"starts with it, but has no address for {FIRST}"),
    ],
)
def test_the_trial_of_a_bad_corefile_gives_the_reason(program, corefile_of, extra, reason):
    with pytest.raises(SlipwayError, match=f"(?s){reason}"):
        coredns_trial.attempt(program, corefile_of(extra=extra), FIRST, False, ENVIRONMENT, Deadline(4))


def test_a_good_corefile_passes_its_trial(program, corefile_of):
    asked = []

    def corefile_at(address, port):
        asked.append(Resolves(address, port, FIRST))
        return corefile_of(extra=EXTRA)(address, port)

    coredns_trial.attempt(program, corefile_at, FIRST, False, ENVIRONMENT, Deadline(60))
    assert "refused" in asked[0].problem()


def test_an_adopted_coredns_answers_all_the_while_it_reloads_slipways_corefile(program, corefile_of, tmp_path):
    """The old pods share the ConfigMap with the new, and have the plugin `reload`, which does what this signal does."""
    port, path = free_port(), tmp_path / "Corefile"
    path.write_text(corefile_of(extra="loop")("127.0.0.1", port))
    with subprocess.Popen([program, "-conf", path], env=ENVIRONMENT) as process:
        try:
            Deadline(30).wait("an answer", Resolves("127.0.0.1", port, FIRST).problem)
            path.write_text(corefile_of(hosts={"new.example": "192.0.2.7"})("127.0.0.1", port))
            process.send_signal(signal.SIGUSR1)
            patience, answers = Deadline(30), []
            while patience.remaining() and naming.ask("127.0.0.1", port, "new.example", "A") != ["192.0.2.7"]:
                answers.append(naming.ask("127.0.0.1", port, FIRST, "A"))
            assert patience.remaining() and answers and all(each == ["10.96.0.1"] for each in answers)
        finally:
            process.kill()
