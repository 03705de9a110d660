"""With CoreDNS in pods, the control-plane hosts remember its settings, for a run in which those are not set."""

from __future__ import annotations

from dataclasses import dataclass

from ..host.reconcile.resources import Component

NAMES = ("dns-settings",)


@dataclass(frozen=True)
class Spec:
    is_needed: bool


def components(spec: Spec) -> list[Component]:
    """Its only file is that of its kept settings, while there are any."""
    return [Component(name=NAMES[0])] if spec.is_needed else []
