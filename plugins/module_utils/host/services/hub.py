"""What the host's yurthub has kept from joining by a token. Read-only."""

from __future__ import annotations

import os

from ... import layout
from ..system import files
from . import kubelet

OWN_CA = f"{layout.HUB_DIR}/pki/ca.crt"


def joined_at() -> str:
    return kubelet.api_server(layout.HUB_KUBECONFIG)


def has_old_ca() -> bool:
    """It copies the CA when it joins, and never again, even if its copy is empty."""
    return os.path.exists(OWN_CA) and files.read_text(OWN_CA).strip() != files.read_text(layout.CA).strip()
