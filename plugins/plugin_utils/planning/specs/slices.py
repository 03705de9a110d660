"""One step's part of a host's model."""

from __future__ import annotations

import functools
import json
from dataclasses import dataclass
from typing import Any

from ....module_utils.host.reconcile.resources import Component
from ....module_utils.host.records import kept


@dataclass(frozen=True)
class Slice:
    step: str
    arguments: dict[str, Any]
    components: list[Component]
    # Every component that the step answers for; those not in `components` must go.
    names: tuple[str, ...]

    def keeping(self, texts: dict[str, str]) -> Slice:
        """`texts` has the file of kept settings for each component that has any."""
        if not (own := {each.name: texts[each.name] for each in self.components if each.name in texts}):
            return self
        return Slice(self.step, {**self.arguments, "kept": own}, kept.attached(self.components, own), self.names)


def slice_of(step: str, kind: Any, spec: Any) -> Slice:
    """`kind` is a module of `components`."""
    return Slice(step, vars(spec), kind.components(spec), kind.NAMES)


def common_slice(step: str, kind: Any, spec: Any, names: tuple[str, ...] = ()) -> Slice:
    """For a spec that most hosts have in common. They then share its components, and all that is cached of them."""
    return Slice(step, vars(spec), _components(kind, json.dumps(vars(spec))), names or kind.NAMES)


@functools.lru_cache(maxsize=64)
def _components(kind: Any, fields: str) -> list[Component]:
    return list(kind.components(kind.Spec(**json.loads(fields))))
