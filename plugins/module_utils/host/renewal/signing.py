"""Signing with the CAs of a control-plane host, by the program openssl, and trying a certificate before it is used."""

from __future__ import annotations

import contextlib
import functools
import re
import ssl
import tempfile
from pathlib import Path

from ... import layout
from ...agents.tls import client_context
from ...errors import SlipwayError
from ..system import files, process
from . import certificate
from .certificate import Certificate

AUTHORITIES = ("ca", "front-proxy-ca", "etcd/ca")
KEY = re.compile(r"-----BEGIN [A-Z ]*KEY-----.*?-----END [A-Z ]*KEY-----", re.DOTALL)
# What the controller and kube-controller-manager sign with, for RSA and then for ECDSA.
DIGESTS = {
    "06092a864886f70d01010b0500": "-sha256",
    "06082a8648ce3d040302": "-sha256",
    "06082a8648ce3d040303": "-sha384",
    "06082a8648ce3d040304": "-sha512",
}
SECONDS = 20


class Signer:
    def __init__(self, names: tuple[str, ...] = AUTHORITIES) -> None:
        # During a rotation a file has two, and that of the keys has them in the same order.
        self._authorities = [
            (layout.certificate(name), authority, key)
            for name in names
            for authority, key in zip(
                certificate.all_in(files.read_text(layout.certificate(name))),
                KEY.findall(files.read_text(layout.key(name))),
            )
        ]

    def knows(self, old: Certificate) -> bool:
        return any(_is_signed(old, authority) for _path, authority, _key in self._authorities)

    def renew(self, old: Certificate, now: float, life: float) -> Certificate:
        """Only one that a CA of this host has signed before."""
        for path, authority, key in self._authorities:
            if _is_signed(old, authority):
                if not authority.start <= now < authority.end:
                    raise SlipwayError(
                        f"{path} is valid from {certificate.day(authority.start)} to {certificate.day(authority.end)}, "
                        f"and this host's clock says {certificate.day(now)}. Set the clock, or run `rotate_ca`."
                    )
                new = old.renewed(now, life, functools.partial(_sign, key, _digest_of(old)))
                if not _is_signed(new, authority):
                    raise SlipwayError(f"The key beside {path} is not its own. `site` repairs that.")
                return new
        raise SlipwayError("It is not from a CA whose key this host has. Run `site`.")


def _digest_of(leaf: Certificate) -> str:
    return DIGESTS.get(leaf.algorithm[2:].hex(), "")


def _sign(key: str, digest: str, content: bytes) -> bytes:
    # The unit's TMPDIR is in memory, and only root's.
    with tempfile.TemporaryDirectory() as folder:
        if complaint := _openssl(folder, digest, ["-sign", "-out"], key, content):
            raise SlipwayError(f"openssl cannot sign: {complaint}")
        return Path(folder, "signature").read_bytes()


def _is_signed(leaf: Certificate, authority: Certificate) -> bool:
    if leaf.issuer != authority.subject or not (digest := _digest_of(leaf)):
        return False
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "signature").write_bytes(leaf.signature)
        key = certificate.as_pem("PUBLIC KEY", authority.public_key)
        return not _openssl(folder, digest, ["-verify", "-signature"], key, leaf.signed)


def _openssl(folder: str, digest: str, options: list[str], key: str, content: bytes) -> str:
    """Its complaint, if it fails. The `options` name the key and the signature."""
    Path(folder, "key").write_text(key + "\n")
    Path(folder, "content").write_bytes(content)
    words = [options[0], f"{folder}/key", options[1], f"{folder}/signature", f"{folder}/content"]
    try:
        finished = process.run_for(SECONDS, ["openssl", "dgst", digest, *words])
    except FileNotFoundError:
        raise SlipwayError("The program openssl is not installed. `site` installs it.") from None
    return "" if finished.status == 0 else finished.output.strip()[-300:] or "it gave no answer"


def try_out(pem: str, key: str, ca: str) -> None:
    """A client's handshake in memory, which needs no program. It tests the signature, the key and the dates."""
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(pem)
        file.flush()
        server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.load_cert_chain(file.name, key)
        client = client_context("", file.name, key)
    server.load_verify_locations(ca)
    server.verify_mode, server.verify_flags = ssl.CERT_REQUIRED, client_context(ca).verify_flags
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    asking, judging = client.wrap_bio(back, there), server.wrap_bio(there, back, server_side=True)
    for _flight in range(4):
        with contextlib.suppress(ssl.SSLWantReadError):
            asking.do_handshake()
        with contextlib.suppress(ssl.SSLWantReadError):
            judging.do_handshake()
            return
    raise ssl.SSLError("the handshake did not end")
