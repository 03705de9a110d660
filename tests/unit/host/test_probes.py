import contextlib
import json
import socket
import ssl
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import BaseRequestHandler, UDPServer

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile import probes
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.probes import (
    Exists,
    Http,
    Listening,
    Resolves,
    ServesNames,
    Sysctl,
)
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki.certificates import Leaf, issue, new_ca

HOST = "127.0.0.1"


class Health(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/ssh":
            self.wfile.write(b"SSH-2.0\r\n")
            return
        self.send_response(200 if self.path == "/ok" else 500)
        self.end_headers()
        self.wfile.write(b"[+]ping ok\n[-]etcd failed\n")


class Dns(BaseRequestHandler):
    def handle(self):
        query, channel = self.request
        if query[12:] == b"\x03api\x05local\0\0\x01\0\x01":
            channel.sendto(self.server.reply(query[:2]), self.client_address)


@contextlib.contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@pytest.fixture
def pki(tmp_path):
    now = datetime.now(UTC)
    pairs = {"ca": new_ca("ca", now), "other": new_ca("ca", now)}
    for name, names in (("server", (HOST, "api.example", "2001:db8::1")), ("client", ())):
        pairs[name] = issue(Leaf(name, "ca", name, (), (name,), names), *pairs["ca"], now)
    for name, pair in pairs.items():
        (tmp_path / name).write_text("".join(pair))
    return {name: str(tmp_path / name) for name in pairs}


def https(pki, clients=ssl.CERT_NONE):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pki["server"])
    context.load_verify_locations(pki["ca"])
    context.verify_mode = clients
    server = HTTPServer((HOST, 0), Health)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    return serving(server)


def test_http_names_only_the_failed_checks():
    with serving(HTTPServer((HOST, 0), Health)) as port:
        assert Http(HOST, port, "/ok").problem() is None
        assert Http(HOST, port, "/readyz").problem() == f"{HOST} port {port} /readyz: HTTP 500 [-]etcd failed"
        assert "SSH-2.0" in Http(HOST, port, "/ssh").problem()
        assert "SSL" in Http(HOST, port, "/ok", tls=True).problem()
        assert "encode" in Http(HOST, port, "/größe").problem()


def test_a_closed_port_and_a_silent_server_are_problems(monkeypatch):
    with socket.socket() as server:
        server.bind((HOST, 0))
        port = server.getsockname()[1]
        assert "refused" in Listening(HOST, port).problem()
        server.listen()
        assert Listening(HOST, port).problem() is None
        monkeypatch.setattr(probes, "SECONDS", 0.05)
        assert "timed out" in Http(HOST, port, "/ok").problem()


def test_mutual_tls_needs_the_right_ca_and_a_client_certificate(pki):
    def problem(ca, client):
        return Http(HOST, port, "/ok", True, ca, client, client).problem()

    with https(pki, ssl.CERT_REQUIRED) as port:
        assert problem(pki["ca"], pki["client"]) is None
        assert problem("", pki["client"]) is None
        assert "CERTIFICATE_VERIFY_FAILED" in problem(pki["other"], pki["client"])
        assert "No such file" in problem(pki["ca"], pki["client"] + ".gone")
        assert problem(pki["ca"], "")


def test_served_names_are_compared_in_any_spelling(pki):
    with https(pki) as port:
        assert ServesNames(HOST, port, pki["ca"], ["API.example", "2001:db8::1", HOST]).problem() is None
        assert ServesNames(HOST, port, pki["ca"], [HOST, "new.example"]).problem().endswith(": lacks new.example")
        assert ServesNames(HOST, port, "", [HOST]).problem()


@pytest.mark.parametrize(
    ("reply", "healthy"),
    [
        (lambda id_: id_ + bytes.fromhex("8180 0001 0001 0000 0000"), True),
        (lambda id_: id_ + bytes.fromhex("8182 0001 0001 0000 0000"), False),
        (lambda id_: id_ + bytes.fromhex("8180 0001 0000 0000 0000"), False),
        (lambda id_: bytes([id_[0] ^ 1, id_[1]]) + bytes.fromhex("8180 0001 0001 0000 0000"), False),
        (lambda id_: id_, False),
    ],
    ids=["answer", "failure", "no records", "another query's", "short"],
)
@pytest.mark.parametrize("name", ["api.local", "api.local."])
def test_dns_must_give_an_answer(name, reply, healthy):
    server = UDPServer((HOST, 0), Dns)
    server.reply = reply
    with serving(server) as port:
        expected = None if healthy else f"DNS at {HOST} port {port}: no address for {name}"
        assert Resolves(HOST, port, name).problem() == expected


def test_the_first_problem_is_reported(tmp_path):
    healthy = [Exists(str(tmp_path), ""), Sysctl("kernel.ostype", "Linux")]
    gone = Exists(str(tmp_path / "gone"), "no range yet")
    assert probes.first_problem(healthy) is None
    assert probes.first_problem([*healthy, gone]) == f"{gone.path}: missing; no range yet"
    assert probes.first_problem([Sysctl("kernel.ostype", "x"), gone]) == "sysctl kernel.ostype: is Linux, not x"


def test_probes_survive_the_ledger():
    for probe in (Http(HOST, 1, "/", True, "ca"), ServesNames(HOST, 1, "ca", ["a"]), Resolves(HOST, 53, "a")):
        assert probes.from_record(json.loads(json.dumps(probes.to_record(probe)))) == probe
