"""The secrets that make a cluster itself: its CAs, its service-account key and its encryption key."""

from __future__ import annotations

import secrets
import string
from collections.abc import Mapping
from datetime import datetime

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from ...module_utils import layout
from ...module_utils.components.pieces import parts
from ...module_utils.host.records import state
from . import certificates, encryption

CA_SUBJECTS = {"ca": "kubernetes", "front-proxy-ca": "front-proxy-ca", "etcd/ca": "etcd-ca"}
# The first certificate of ca.crt, by itself.
SIGNER = layout.certificate("ca-signer")


def paths(manages_etcd: bool) -> list[str]:
    names = [name for name in CA_SUBJECTS if manages_etcd or name != "etcd/ca"]
    pairs = [path for name in names for path in (layout.certificate(name), layout.key(name))]
    others = [layout.SERVICE_ACCOUNT_KEY, layout.SERVICE_ACCOUNT_PUBLIC_KEY, layout.ENCRYPTION_CONFIG]
    return [*pairs, SIGNER, layout.ROTATION, *others]


def create(supplied: Mapping[str, str], now: datetime) -> dict[str, str]:
    """Path -> content. What the operator supplied is kept."""
    contents = {}
    for name, subject in CA_SUBJECTS.items():
        contents[layout.certificate(name)], contents[layout.key(name)] = certificates.new_ca(subject, now)
    contents[layout.SERVICE_ACCOUNT_KEY] = new_account_key()
    contents[layout.SERVICE_ACCOUNT_PUBLIC_KEY] = public_half(contents[layout.SERVICE_ACCOUNT_KEY])
    contents[layout.ENCRYPTION_CONFIG] = encryption.created()
    contents.update(supplied)
    return {**contents, SIGNER: contents[layout.CA], layout.ROTATION: rotation_mark(0, "idle")}


def adopted(found: Mapping[str, str]) -> dict[str, str]:
    """kubeadm's keys, and what it does without. A new key for Secrets only reads, since its API servers lack it."""
    own = {layout.ENCRYPTION_CONFIG: encryption.with_first_provider_last(encryption.created())}
    return {**own, **found, SIGNER: found[layout.CA], layout.ROTATION: rotation_mark(0, "idle")}


def new_account_key() -> str:
    # RSA, since not every consumer of service-account tokens knows another kind.
    return certificates.private_pem(rsa.generate_private_key(65537, 2048))


def public_half(key: str) -> str:
    return certificates.public_pem(serialization.load_pem_private_key(key.encode(), None).public_key())


def merged(archive: Mapping[str, str], kept: Mapping[str, str]) -> dict[str, str]:
    """A backup's keys, but for those that the hosts keep."""
    signers = certificates.blocks(kept.get(layout.SERVICE_ACCOUNT_KEY, ""))
    public = {layout.SERVICE_ACCOUNT_PUBLIC_KEY: "".join(map(public_half, signers))} if signers else {}
    return {**archive, **public, **kept}


def rotation_mark(serial: int, stage: str, borrowed: bool = False) -> str:
    return parts.document(
        {"format": state.FORMAT, "serial": serial, "stage": stage, **({"borrowed": True} if borrowed else {})}
    )


def new_bootstrap_token() -> str:
    characters = "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(22))
    return f"{characters[:6]}.{characters[6:]}"
