"""The Kubernetes client library, for a host that runs the steps on the API in the controller's place."""

from __future__ import annotations

from dataclasses import dataclass

from ..host.reconcile.resources import Component

NAMES = ("kube-client",)


@dataclass(frozen=True)
class Spec:
    pass


def components(_spec: Spec) -> list[Component]:
    return [Component("kube-client", packages=("python3-kubernetes",))]
