"""The files that are the same on every host that has them: CA certificates and the cluster's own keys."""

from __future__ import annotations

from collections.abc import Iterable

from ..host.reconcile.resources import Component, Delivered

NAME = "trust"


def component(paths: Iterable[str]) -> Component:
    public = (".crt", ".pub")
    return Component(
        NAME, delivered=tuple(Delivered(path, 0o644 if path.endswith(public) else 0o600) for path in sorted(paths))
    )
