"""Where the API servers find their keys, which the operator's flags may change."""

from __future__ import annotations

from typing import Any

from ....module_utils import flags, layout
from ...settings.roles import CONTROL_PLANE
from .cluster import Cluster


def api_flags(cluster: Cluster) -> dict[str, Any]:
    """The operator's, of any API server."""
    given = (flags.given("kube-apiserver", host.settings.apiserver_args) for host in cluster.having(CONTROL_PLANE))
    return {name: value for each in given for name, value in each.items()}


def encryption_config(cluster: Cluster) -> str:
    """Its path, or nothing if the operator has turned encryption off."""
    return str(api_flags(cluster).get("encryption-provider-config", layout.ENCRYPTION_CONFIG) or "")


def signing_key(cluster: Cluster) -> str:
    """Its path, or nothing if another program signs."""
    return str(api_flags(cluster).get("service-account-signing-key-file", layout.SERVICE_ACCOUNT_KEY) or "")
