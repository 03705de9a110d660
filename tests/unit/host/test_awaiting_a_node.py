"""kube-router starts only once its Node is there, as a server on loopback tells it."""

import json
import ssl
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.components import network_policy
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile import ledger
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.reconciler import Reconciler
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.resources import Component, File
from ansible_collections.slipway.k8s.plugins.module_utils.host.services import kubelet
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki.certificates import Leaf, issue, new_ca
from unit.host.test_probes import HOST, serving
from unit.state_folder import use_empty_state

ABSENT, FORBIDDEN = (404, {}), (403, {})
USAGES = {"api": "server", "kube-router": "client"}


def node(address):
    """Its kubelet has been silent for long."""
    silent = {"type": "Ready", "status": "Unknown", "lastHeartbeatTime": "2020-01-01T00:00:00Z"}
    return 200, {"status": {"addresses": [{"type": "InternalIP", "address": address}], "conditions": [silent]}}


class Nodes(BaseHTTPRequestHandler):
    def do_GET(self):
        answers = self.server.answers
        status, body = (answers.pop(0) if answers[1:] else answers[0]) if self.path == "/api/v1/nodes/w1" else ABSENT
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def server(tmp_path, monkeypatch):
    use_empty_state(tmp_path, monkeypatch)
    layout = SimpleNamespace(CA=f"{tmp_path}/ca", certificate=tmp_path.joinpath, key=tmp_path.joinpath)
    monkeypatch.setattr(kubelet, "layout", layout)
    now = datetime.now(UTC)
    ca = new_ca("ca", now)
    pairs = {name: issue(Leaf(name, "ca", name, (), (usage,), (HOST,)), *ca, now) for name, usage in USAGES.items()}
    for name, pair in {"ca": ca, **pairs}.items():
        (tmp_path / name).write_text("".join(pair))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(layout.certificate("api"))
    context.load_verify_locations(layout.CA)
    context.verify_mode = ssl.CERT_REQUIRED
    server = HTTPServer((HOST, 0), Nodes)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with serving(server):
        yield server


def ensure(server, folder, seconds, address="198.18.0.5", **options):
    """A component that awaits what kube-router does. Units are left to the lab."""
    endpoint = f"https://{HOST}:{server.server_port}"
    spec = network_policy.Spec("2.11.1", "w1", address, endpoint, "10.96.0.0/16", "python3")
    (router,) = network_policy.components(spec)
    own = Component(router.name, files=(File(str(folder / "conf"), ""),), awaits=router.awaits, health_seconds=seconds)
    Reconciler(Deadline(60), **options).ensure([own])


@pytest.mark.parametrize(("given", "listed"), [("198.18.0.5",) * 2, ("2001:DB8:0::5", "2001:db8::5")])
def test_it_waits_for_its_rights_and_for_the_node_of_this_host_but_for_no_heartbeat(server, tmp_path, given, listed):
    server.answers = [FORBIDDEN, ABSENT, node("198.18.0.99"), node(listed)]
    ensure(server, tmp_path, 30, given)
    assert server.answers == [node(listed)] and ledger.load("kube-router").settled


@pytest.mark.parametrize(
    ("answer", "cause"),
    [(ABSENT, "it is not registered"), (node("198.18.0.99"), "does not have the address"), (FORBIDDEN, "HTTP 403")],
)
def test_a_repair_waits_too_and_says_what_for(server, tmp_path, answer, cause):
    server.answers = [node("198.18.0.5"), answer]
    ensure(server, tmp_path, 30)
    with pytest.raises(SlipwayError, match=f"kube-router has waited 0 s for the Node w1: .*{cause}"):
        ensure(server, tmp_path, 0)


def test_check_mode_needs_no_node(server, tmp_path):
    server.answers = [ABSENT, ABSENT]
    ensure(server, tmp_path, 0, check_mode=True)
    assert server.answers == [ABSENT, ABSENT]
