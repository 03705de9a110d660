"""What the host's yurthub has kept from joining by a token. Read-only."""

from __future__ import annotations

from .. import layout
from . import files, kubelet

OWN_CA = f"{layout.HUB_DIR}/pki/ca.crt"


def joined_at() -> str:
    return kubelet.api_server(layout.HUB_KUBECONFIG)


def has_old_ca() -> bool:
    """It copies the CA when it joins, and never again."""
    return files.read_text(OWN_CA).strip() not in ("", files.read_text(layout.CA).strip())
