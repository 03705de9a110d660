"""The programs whose metrics slipway_expose_metrics exposes, each at its usual port."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    port: int
    # The job that the usual dashboards and alerts expect.
    job: str
    # With TLS and a token that the API authorises. etcd could only take a certificate that also opens its data.
    authenticates: bool = False


TARGETS = {
    "etcd": Target(2381, "kube-etcd"),
    "kube-controller-manager": Target(10257, "kube-controller-manager", authenticates=True),
    "kube-scheduler": Target(10259, "kube-scheduler", authenticates=True),
    "kube-proxy": Target(10249, "kube-proxy"),
}


def serving_identity(program: str) -> str:
    """The name of the key pair with which one that authenticates serves."""
    return f"{program.removeprefix('kube-')}-serving"
