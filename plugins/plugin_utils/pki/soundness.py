"""Whether key files that the operator has changed can work. No message quotes their content."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from ...module_utils import layout
from ...module_utils.errors import SlipwayError
from . import authority, certificates, encryption

# A public file -> the key that its first block belongs to.
PAIRS = {
    **{layout.certificate(name): layout.key(name) for name in authority.CA_SUBJECTS},
    authority.SIGNER: layout.key("ca"),
    layout.SERVICE_ACCOUNT_PUBLIC_KEY: layout.SERVICE_ACCOUNT_KEY,
}


def check(contents: Mapping[str, str], changed: Collection[str]) -> None:
    faults = [
        f"{public} and {private} are not a pair in PEM"
        for public, private in PAIRS.items()
        if private in contents
        and (public in changed or private in changed)
        and not _is_pair(public, contents[public], contents[private])
    ]
    if layout.ENCRYPTION_CONFIG in changed and not _is_encryption_config(contents[layout.ENCRYPTION_CONFIG]):
        faults.append(f"{layout.ENCRYPTION_CONFIG} is no EncryptionConfiguration")
    if faults:
        raise SlipwayError(f"The change was not accepted: {'; '.join(faults)}. Mend that, or use `restore`.")


def _is_pair(path: str, public: str, private: str) -> bool:
    if path.endswith(".crt"):
        return certificates.is_pair(public, private)
    try:
        own = serialization.load_pem_private_key(private.encode(), None).public_key()
        return own == serialization.load_pem_public_key(public.encode())
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return False


def _is_encryption_config(text: str) -> bool:
    try:
        return bool(encryption.parsed(text))
    except encryption.Unreadable:
        return False
