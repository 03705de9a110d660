"""Trusting one CA, and no other."""

from __future__ import annotations

import ssl


def client_context(ca: str, certificate: str = "", key: str = "") -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if ca:
        context.load_verify_locations(ca)
        # X509_V_FLAG_PARTIAL_CHAIN, unnamed in Python 3.9: the operator's CA may be an intermediate.
        context.verify_flags |= 0x80000
    else:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if certificate:
        context.load_cert_chain(certificate, key)
    return context
