"""What the programs that read through yurthub must be told.

Newer clients fill their caches by a watch that streams all objects first. An offline hub keeps such a watch open and
sends nothing, so a client that starts then would wait for ever. It answers only a list from its cache.
"""

from __future__ import annotations

from . import parts

GATE = "WatchListClient"
# The first versions that have it on.
KUBERNETES, COREDNS = (1, 35), (1, 14, 2)


def feature_gates(kubernetes_version: str) -> dict[str, bool]:
    """For the kubelet and kube-proxy, which ignore the environment."""
    return {GATE: False} if parts.at_least(kubernetes_version, *KUBERNETES) else {}


def coredns_settings(version: str) -> dict[str, str]:
    """Of its unit."""
    return {"Environment": f"KUBE_FEATURE_{GATE}=false"} if parts.at_least(version, *COREDNS) else {}
