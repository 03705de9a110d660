"""The operator's own CAs and etcd credentials, read from the controller and checked."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from ...module_utils import layout
from ...module_utils.errors import SlipwayError
from . import certificates
from .authority import CA_SUBJECTS

ETCD_CLIENT = "apiserver-etcd-client"
# What both Go's TLS and the hosts' OpenSSL accept.
CURVES = (ec.SECP256R1, ec.SECP384R1, ec.SECP521R1)
LEAST_RSA_BITS = 2048


def ca_sources(folder: Path) -> dict[str, str]:
    """Path on the hosts -> controller file, for each CA that the folder has any part of."""
    sources = {}
    for name in CA_SUBJECTS:
        pair = {layout.certificate(name): folder / f"{name}.crt", layout.key(name): folder / f"{name}.key"}
        if any(path.exists() for path in pair.values()):
            sources.update({destination: str(path) for destination, path in pair.items()})
    if not sources:
        raise SlipwayError(f"{folder} has none of {', '.join(f'{name}.crt' for name in CA_SUBJECTS)}.")
    return sources


def load(sources: Mapping[str, str], now: datetime) -> dict[str, str]:
    """Path on the hosts -> content, in one spelling whatever tool wrote the files."""
    contents = {}
    for name in (*CA_SUBJECTS, ETCD_CLIENT):
        if (source := sources.get(layout.certificate(name))) is None:
            continue
        chain = _certificates(source, now)
        contents[layout.certificate(name)] = "".join(c.public_bytes(serialization.Encoding.PEM).decode() for c in chain)
        if (key_source := sources.get(layout.key(name))) is not None:
            if name != ETCD_CLIENT:
                _check_signing_ca(source, chain)
            contents[layout.key(name)] = _key(key_source, source, chain[0])
    authorities = [contents[layout.certificate(name)] for name in CA_SUBJECTS if layout.certificate(name) in contents]
    if len(set(authorities)) < len(authorities):
        raise SlipwayError("one CA is given twice. Each needs its own, or a node's certificate would open etcd.")
    return contents


def trusted(source: str, now: datetime) -> str:
    """Only the certificates, should the file hold a key too."""
    return "".join(each.public_bytes(serialization.Encoding.PEM).decode() for each in _certificates(source, now))


def _read(source: str) -> bytes:
    try:
        return Path(source).read_bytes()
    except OSError as error:
        raise SlipwayError(f"{source} cannot be read: {error.strerror}.") from None


def _certificates(source: str, now: datetime) -> list[x509.Certificate]:
    try:
        chain = x509.load_pem_x509_certificates(_read(source))
    except ValueError:
        raise SlipwayError(f"{source} is not a PEM certificate.") from None
    start, end = chain[0].not_valid_before_utc, chain[0].not_valid_after_utc
    if not start <= now <= end:
        raise SlipwayError(f"{source} is valid only from {start:%Y-%m-%d} to {end:%Y-%m-%d}.")
    return chain


def _check_signing_ca(source: str, chain: list[x509.Certificate]) -> None:
    if len(chain) > 1:
        raise SlipwayError(
            f"{source} holds {len(chain)} certificates. Keep only the signing CA: "
            "the cluster would trust every client certificate from the others."
        )
    if not any(isinstance(each.value, x509.BasicConstraints) and each.value.ca for each in chain[0].extensions):
        raise SlipwayError(f"{source} is not a CA certificate: it lacks basicConstraints CA:TRUE.")
    if any(isinstance(each.value, x509.KeyUsage) and not each.value.key_cert_sign for each in chain[0].extensions):
        raise SlipwayError(f"{source} may not sign certificates: its keyUsage lacks keyCertSign.")


def _key(source: str, certificate_source: str, certificate: x509.Certificate) -> str:
    try:
        key = serialization.load_pem_private_key(_read(source), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise SlipwayError(f"{source} is not an unencrypted PEM key.") from None
    if not isinstance(key, (rsa.RSAPrivateKey, ec.EllipticCurvePrivateKey)):
        raise SlipwayError(f"{source} must be an RSA or ECDSA key.")
    if isinstance(key, rsa.RSAPrivateKey) and key.key_size < LEAST_RSA_BITS:
        raise SlipwayError(f"{source} has {key.key_size} bits, but an RSA key needs at least {LEAST_RSA_BITS} bits.")
    if isinstance(key, ec.EllipticCurvePrivateKey) and not isinstance(key.curve, CURVES):
        raise SlipwayError(f"{source} is on the curve {key.curve.name}, but must be on P-256, P-384 or P-521.")
    if key.public_key() != certificate.public_key():
        raise SlipwayError(f"{source} is not the key of {certificate_source}.")
    return certificates.private_pem(key)
