"""Stands in for yurthub where the real one is not at hand. It asks for a certificate and proxies, but caches nothing.

Like the real one, it acts as the node for any caller on any of its ports.

The test puts a line before this that sets REQUESTS, a certificate request and its key for each node.
"""

import base64
import contextlib
import http.client
import http.server
import json
import os
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
import time

FLAGS = dict(word[2:].split("=", 1) for word in sys.argv[1:])
HOST, PORT = FLAGS["server-addr"].split(",")[0].removeprefix("https://").split(":")
PATH = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
CERTIFICATE = "/var/lib/yurthub/pki/yurthub-server-current.pem"
context = ssl.create_default_context(cafile="/etc/kubernetes/pki/ca.crt")
context.verify_flags &= ~ssl.VERIFY_X509_STRICT
context.load_cert_chain("/var/lib/kubelet/pki/kubelet-client-current.pem")


def call(method, path, body=None):
    link = http.client.HTTPSConnection(HOST, PORT, context=context, timeout=5)
    link.request(method, path, body and json.dumps(body), {"Content-Type": "application/json"})
    return json.load(link.getresponse())


def get_certificate():
    request, key = globals()["REQUESTS"][FLAGS["node-name"]]
    spec = {
        "request": request,
        "signerName": "kubernetes.io/kubelet-serving",
        "usages": ["digital signature", "server auth"],
    }
    name = call("POST", PATH, {"metadata": {"generateName": "csr-"}, "spec": spec})["metadata"]["name"]
    for _ in range(480):
        if issued := call("GET", f"{PATH}/{name}")["status"].get("certificate"):
            os.makedirs(os.path.dirname(CERTIFICATE), exist_ok=True)
            with open(CERTIFICATE, "wb") as file:
                return file.write(base64.b64decode(issued) + key)
        time.sleep(0.5)
    sys.exit("no certificate")


def pump(source, target):
    with contextlib.suppress(OSError):
        while block := source.recv(65536):
            target.sendall(block)
    with contextlib.suppress(OSError):
        socket.socket.shutdown(target, socket.SHUT_RDWR)


class Proxy(socketserver.BaseRequestHandler):
    def handle(self):
        with context.wrap_socket(socket.create_connection((HOST, PORT)), server_hostname=HOST) as server:
            threading.Thread(target=pump, args=(self.request, server), daemon=True).start()
            pump(server, self.request)


class SecureProxy(Proxy):
    def setup(self):
        serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        serving.load_cert_chain(CERTIFICATE)
        self.request = serving.wrap_socket(self.request, server_side=True)


class Status(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        waits = FLAGS["enable-node-pool"] == "true"
        self.send_response(500 if waits else 200)
        self.end_headers()
        self.wfile.write(b"resource filters are not synced" if waits else b"OK")


if not os.path.exists(CERTIFICATE):
    get_certificate()
places = {("127.0.0.1", 10261): Proxy, (FLAGS["node-ip"], 10269): SecureProxy}
if FLAGS["enable-dummy-if"] == "true":
    subprocess.run(["ip", "link", "add", FLAGS["dummy-if-name"], "type", "dummy"], check=False)
    subprocess.run(["ip", "address", "replace", "169.254.2.1/32", "dev", FLAGS["dummy-if-name"]], check=True)
    places.update({("169.254.2.1", 10261): Proxy, ("169.254.2.1", 10268): SecureProxy})
for place, handler in places.items():
    threading.Thread(target=http.server.ThreadingHTTPServer(place, handler).serve_forever).start()
http.server.HTTPServer(("127.0.0.1", 10267), Status).serve_forever()
