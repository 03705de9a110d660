"""An OIDC issuer: its discovery document and keys over HTTPS, and the tokens that it would hand out."""

import base64
import contextlib
import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from harness import authorities

AUDIENCE = "kubernetes"
SERVE = """import http.server, ssl, sys
server = http.server.ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), http.server.SimpleHTTPRequestHandler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("../issuer.pem")
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"""


def _encoded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Issuer:
    def __init__(self, folder, address="127.0.0.1", port=9443):
        authorities.make(folder, "sso-ca")
        authorities.make_leaf(folder, "sso", "sso-ca", address)
        self.address, self.port = address, port
        self.ca = (folder / "sso-ca.crt").read_text()
        self._pair = folder / "sso.pem"
        self._pair.write_text((folder / "sso.crt").read_text() + (folder / "sso.key").read_text())
        self._key = rsa.generate_private_key(65537, 2048)

    @property
    def url(self):
        return f"https://{self.address}:{self.port}"

    def pages(self):
        modulus = _encoded(self._key.public_key().public_numbers().n.to_bytes(256, "big"))
        return {
            "/.well-known/openid-configuration": {"issuer": self.url, "jwks_uri": f"{self.url}/keys"},
            "/keys": {"keys": [{"kty": "RSA", "alg": "RS256", "use": "sig", "kid": "1", "n": modulus, "e": "AQAB"}]},
        }

    def token(self, user, **claims):
        body = {"iss": self.url, "aud": AUDIENCE, "sub": user, "exp": int(time.time()) + 3600, **claims}
        signed = ".".join(_encoded(json.dumps(part).encode()) for part in ({"alg": "RS256", "kid": "1"}, body))
        return f"{signed}.{_encoded(self._key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}"

    def entry(self, prefix="oidc:", **issuer):
        """For the list `jwt`."""
        return {
            "issuer": {"url": self.url, "audiences": [AUDIENCE], "certificateAuthority": self.ca, **issuer},
            "claimMappings": {
                "username": {"claim": "sub", "prefix": prefix},
                "groups": {"claim": "groups", "prefix": prefix},
            },
        }

    def start_on(self, lab, host):
        lab.ssh(host, "mkdir -p /srv/sso/www/.well-known; cat > /srv/sso/issuer.pem", stdin=self._pair.read_text())
        lab.ssh(host, "cat > /srv/sso/serve.py", stdin=SERVE)
        for path, page in self.pages().items():
            lab.ssh(host, f"cat > /srv/sso/www{path}", stdin=json.dumps(page))
        serve = f"python3 /srv/sso/serve.py {self.address} {self.port}"
        lab.ssh(host, f"systemd-run --unit sso --working-directory /srv/sso/www {serve}")

    @contextlib.contextmanager
    def on_loopback(self):
        pages = self.pages

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200 if self.path in pages() else 404)
                self.end_headers()
                self.wfile.write(json.dumps(pages().get(self.path)).encode())

            def log_message(self, *_):
                pass

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self._pair)
        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            server.socket, self.port = context.wrap_socket(server.socket, server_side=True), server.server_port
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield self
            finally:
                server.shutdown()
