"""The real yurthub from YURTHUB_BINARY, or else its double."""

import base64
import ipaddress
import os
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

REAL = os.environ.get("YURTHUB_BINARY")
needs_real = pytest.mark.skipif(not REAL, reason="YURTHUB_BINARY does not name a real yurthub")


def program(nodes):
    if REAL:
        return Path(REAL).read_bytes()
    key = ec.generate_private_key(ec.SECP256R1())
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    own = {"addresses": ("169.254.2.1", "10.96.0.1"), "key": key}
    requests = {node: (base64.b64encode(request(node, "kubernetes.default", **own)).decode(), pem) for node in nodes}
    return (
        f"#!/usr/bin/python3\nREQUESTS = {requests!r}\n{Path(__file__).with_name('hub_double.py').read_text()}".encode()
    )


def request(node, *names, addresses=(), key=None):
    builder = x509.CertificateSigningRequestBuilder(
        x509.Name.from_rfc4514_string(f"CN=system:node:{node},O=system:nodes")
    )
    alternatives = [*map(x509.DNSName, names), *(x509.IPAddress(ipaddress.ip_address(each)) for each in addresses)]
    builder = builder.add_extension(x509.SubjectAlternativeName(alternatives), critical=False)
    return builder.sign(key or ec.generate_private_key(ec.SECP256R1()), hashes.SHA256()).public_bytes(
        serialization.Encoding.PEM
    )
