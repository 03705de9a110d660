"""The real yurthub from YURTHUB_BINARY, or else its double."""

import base64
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
    requests = {node: base64.b64encode(request(node, "kubernetes.default")).decode() for node in nodes}
    return (
        f"#!/usr/bin/python3\nREQUESTS = {requests!r}\n{Path(__file__).with_name('hub_double.py').read_text()}".encode()
    )


def request(node, *names):
    builder = x509.CertificateSigningRequestBuilder(
        x509.Name.from_rfc4514_string(f"CN=system:node:{node},O=system:nodes")
    )
    builder = builder.add_extension(x509.SubjectAlternativeName(list(map(x509.DNSName, names))), critical=False)
    return builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256()).public_bytes(
        serialization.Encoding.PEM
    )
