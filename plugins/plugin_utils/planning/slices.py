"""One step's part of a host's model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...module_utils.host.resources import Component


@dataclass(frozen=True)
class Slice:
    step: str
    arguments: dict[str, Any]
    components: list[Component]
    # Every component that the step answers for; those not in `components` must go.
    names: tuple[str, ...]


def slice_of(step: str, kind: Any, spec: Any) -> Slice:
    """`kind` is a module of `components`."""
    return Slice(step, vars(spec), kind.components(spec), kind.NAMES)
