"""Which key has signed a service-account token. No signature is checked here."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from contextlib import suppress
from typing import Any


def key_ids(pem: str) -> list[str]:
    """As Kubernetes names each public key in the header of a token."""
    ids = []
    for body in re.findall(r"-----BEGIN [A-Z ]*PUBLIC KEY-----([A-Za-z0-9+/=\s]+)-----END", pem):
        with suppress(ValueError):
            ids.append(base64.urlsafe_b64encode(hashlib.sha256(base64.b64decode(body)).digest()).decode().rstrip("="))
    return ids


def signer_of(token: str) -> str:
    return str(_part(token, 0).get("kid", ""))


def claims_of(token: str) -> dict[str, Any]:
    return _part(token, 1)


def _part(token: str, index: int) -> dict[str, Any]:
    with suppress(ValueError, TypeError, IndexError):
        return dict(json.loads(base64.urlsafe_b64decode(token.split(".")[index] + "==")))
    return {}
