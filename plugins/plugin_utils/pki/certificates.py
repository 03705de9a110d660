"""Making and judging X.509 certificates."""

from __future__ import annotations

import functools
import ipaddress
import math
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from ...module_utils.components.pieces.checks import is_address
from ...module_utils.host.renewal import certificate as renewing

BACKDATING = timedelta(seconds=renewing.BACKDATING)
CA_LIFE = timedelta(days=3650)
LEAF_LIFE = timedelta(days=365)
# X.509's limit. A longer node name is whole among the alternative names, which are what peers check.
COMMON_NAME_LENGTH = 64
PARTS = {"third": 3, "twelfth": 12}
USAGES = {"client": ExtendedKeyUsageOID.CLIENT_AUTH, "server": ExtendedKeyUsageOID.SERVER_AUTH}


@dataclass(frozen=True)
class Leaf:
    name: str  # its files' path below the PKI folder, without the suffix; or the full path of one file for both
    issuer: str
    common_name: str
    groups: tuple[str, ...] = ()
    usages: tuple[str, ...] = ("client",)
    names: tuple[str, ...] = ()


def private_pem(key: Any) -> str:
    plain = serialization.NoEncryption()
    return str(key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, plain).decode())


def public_pem(key: Any) -> str:
    return str(key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode())


def new_ca(common_name: str, now: datetime) -> tuple[str, str]:
    key = ec.generate_private_key(ec.SECP256R1())
    subject = _subject(common_name, ())
    builder = _builder(subject, subject, key, now, CA_LIFE, is_ca=True)
    return _pem(builder.sign(key, hashes.SHA256())), private_pem(key)


def issue(leaf: Leaf, ca_pem: str, ca_key_pem: str, now: datetime, life: timedelta = LEAF_LIFE) -> tuple[str, str]:
    """Of several CAs and keys, the first sign."""
    ca = _first(ca_pem)
    ca_key: Any = serialization.load_pem_private_key(blocks(ca_key_pem)[0].encode(), None)
    key = ec.generate_private_key(ec.SECP256R1())
    builder = _builder(_subject(leaf.common_name, leaf.groups), ca.subject, key, now, life, is_ca=False)
    builder = builder.add_extension(x509.ExtendedKeyUsage([USAGES[usage] for usage in leaf.usages]), critical=False)
    if key_id := _extension(ca, x509.SubjectKeyIdentifier):
        identifier = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(key_id)
        builder = builder.add_extension(identifier, critical=False)
    if leaf.names:
        names = [x509.IPAddress(ipaddress.ip_address(n)) if is_address(n) else x509.DNSName(n) for n in leaf.names]
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    return _pem(builder.sign(ca_key, hashes.SHA256())), private_pem(key)


def why_unusable(pem: str | None, ca_pem: str | None, now: datetime) -> str | None:
    if pem is None or ca_pem is None:
        return "it is missing"
    try:
        certificate = _first(pem)
    except ValueError:
        return "it is damaged"
    if not is_signed_by(pem, ca_pem):
        return "it is not from this cluster's CA"
    if now < certificate.not_valid_before_utc:
        return "it is not valid yet"
    return "it has expired" if now >= certificate.not_valid_after_utc else None


def why_reissue(leaf: Leaf, pem: str | None, ca_pem: str | None, now: datetime, life: float = math.inf) -> str | None:
    if (reason := why_unusable(pem, ca_pem, now)) or pem is None:
        return reason
    certificate = _first(pem)
    if certificate.subject != _subject(leaf.common_name, leaf.groups):
        return "its subject has changed"
    if set(_extension(certificate, x509.ExtendedKeyUsage) or []) != {USAGES[usage] for usage in leaf.usages}:
        return "its usages have changed"
    names = {str(name.value) for name in _extension(certificate, x509.SubjectAlternativeName) or []}
    if names != set(leaf.names):
        return f"its names have changed ({', '.join(sorted(names.symmetric_difference(leaf.names)))})"
    return why_old(pem, now, life)


def why_renew(
    pem: str | None, ca_pem: str | None, now: datetime, life: float = math.inf, is_approved: bool = False
) -> str | None:
    """For a certificate whose names are for its holder to choose.

    It asks for the next with 10 to 30 % of the life left. If that `is_approved` with no run, a run waits for it.
    """
    return why_unusable(pem, ca_pem, now) or why_old(pem or "", now, life, "twelfth" if is_approved else "third")


def why_old(pem: str, now: datetime, life: float = math.inf, part: str = "third") -> str | None:
    """One that a host has renewed starts in the past, so its life counts as at most the `life` of new ones."""
    start, end = _first(pem).not_valid_before_utc + BACKDATING, _first(pem).not_valid_after_utc
    whole = min(life, (end - start).total_seconds())
    return f"it is in the last {part} of its life" if (end - now).total_seconds() < whole / PARTS[part] else None


def common_name(pem: str) -> str:
    return next((str(each.value) for each in _first(pem).subject.get_attributes_for_oid(NameOID.COMMON_NAME)), "")


def groups(pem: str) -> list[str]:
    try:
        return [str(each.value) for each in _first(pem).subject.get_attributes_for_oid(NameOID.ORGANIZATION_NAME)]
    except ValueError:
        return []


def alternative_names(pem: str) -> list[str]:
    names = _extension(_first(pem), x509.SubjectAlternativeName) or ()
    return [str(each.value) for each in names if isinstance(each, (x509.DNSName, x509.IPAddress))]


def is_pair(pem: str, key_pem: str) -> bool:
    """Of several certificates and keys, the first."""
    try:
        return serialization.load_pem_private_key(key_pem.encode(), None).public_key() == _first(pem).public_key()
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return False


def expiry(pem: str) -> datetime | None:
    try:
        return _first(pem).not_valid_after_utc
    except ValueError:
        return None


def blocks(pem: str) -> list[str]:
    return [block + "\n" for block in re.findall(r"-----BEGIN .*?-----END [^\n]*-----", pem, re.DOTALL)]


@functools.lru_cache(maxsize=16)
def _first(pem: str) -> x509.Certificate:
    return x509.load_pem_x509_certificates(pem.encode())[0]


# A plan asks about each host's certificates several times, and nothing else in it costs as much.
@functools.lru_cache(maxsize=1 << 16)
def is_signed_by(pem: str, ca_pem: str) -> bool:
    try:
        _first(pem).verify_directly_issued_by(_first(ca_pem))
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        return False
    return True


def _extension(certificate: x509.Certificate, kind: Any) -> Any:
    return next((each.value for each in certificate.extensions if isinstance(each.value, kind)), None)


def _subject(common_name: str, groups: tuple[str, ...]) -> x509.Name:
    organisations = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    # A node's name is its identity, and Kubernetes does not keep to the limit.
    name = common_name if common_name.startswith("system:node:") else common_name[:COMMON_NAME_LENGTH]
    return x509.Name([*organisations, x509.NameAttribute(NameOID.COMMON_NAME, name, _validate=False)])


def _builder(
    subject: x509.Name, issuer: x509.Name, key: Any, now: datetime, life: timedelta, is_ca: bool
) -> x509.CertificateBuilder:
    usage = x509.KeyUsage(
        digital_signature=True,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=is_ca,
        crl_sign=is_ca,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - BACKDATING)
        .not_valid_after(now + life)
        .add_extension(x509.BasicConstraints(ca=is_ca, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _pem(certificate: x509.Certificate) -> str:
    return certificate.public_bytes(serialization.Encoding.PEM).decode()
