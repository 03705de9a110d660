"""The whole of a module that manages components: options -> spec -> components -> reconciler."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..entry import STATE_OPTION, Call
from ..errors import SlipwayError
from ..host.reconcile import gates, provisions
from ..host.reconcile.reconciler import Reconciler
from ..host.reconcile.resources import Component
from ..host.records import identity, kept, unproved
from ..host.system import selinux
from ..host.system.lock import host_lock

Spec = TypeVar("Spec")

GATE_OPTIONS = {"wait": {"type": "bool", "default": True}, "only_if_down": {"type": "bool", "default": False}}
OPTION_TYPES: dict[str, dict[str, Any]] = {
    "str": {"type": "str"},
    "int": {"type": "int"},
    "bool": {"type": "bool"},
    "list[str]": {"type": "list", "elements": "str"},
    "list[dict[str, str]]": {"type": "list", "elements": "dict"},
    "dict[str, str]": {"type": "dict"},
    "dict[str, Any]": {"type": "dict"},
}
# Fields that the host itself can answer, if a playbook of the operator's does not.
DETECTED = {"selinux": lambda: bool(selinux.mode())}


def options_of(spec_class: Any) -> dict[str, Any]:
    """A module's options are its spec's fields, and `state`."""
    options = {}
    for field in dataclasses.fields(spec_class):
        has_default = field.default is not dataclasses.MISSING and field.default != "" and field.name not in DETECTED
        options[field.name] = {
            **OPTION_TYPES[str(field.type)],
            **({"default": field.default} if has_default else {}),
            # Ansible takes an option with "key" or "token" in its name for a secret; these are paths and names.
            **({"no_log": False} if "key" in field.name or "token" in field.name else {}),
        }
    return {**options, **STATE_OPTION}


def spec_of(spec_class: type[Spec], params: dict[str, Any]) -> Spec:
    fields = dataclasses.fields(spec_class)  # type: ignore[arg-type]
    given = {field.name: params[field.name] for field in fields if params[field.name] is not None}
    given.update({field.name: DETECTED[field.name]() for field in fields if field.name in DETECTED.keys() - given})
    optional = (field for field in fields if {field.default, field.default_factory} != {dataclasses.MISSING})
    missing = {field.name for field in fields} - {field.name for field in optional} - set(given)
    if missing:
        raise SlipwayError(f"With state: present, these options are required: {', '.join(sorted(missing))}.")
    return spec_class(**given)


def reconcile(
    call: Call, names: Sequence[str], build: Callable[[], list[Component]], marks_formed: bool = False
) -> dict[str, Any]:
    """Make the host have what `build` returns, and none of the other components in `names`."""
    with locked(call):
        change = Change(call, names, build, marks_formed)
        change.begin()
        return change.finish()


def locked(call: Call) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext() if call.check_mode else host_lock(call.deadline)


class Change:
    """The work of `reconcile` in two halves, for one who holds the host's lock."""

    def __init__(
        self, call: Call, names: Sequence[str], build: Callable[[], list[Component]], marks_formed: bool
    ) -> None:
        self._call, self._names, self._marks_formed = call, names, marks_formed
        gate = {name: call.params[name] for name in GATE_OPTIONS if name in call.params}
        self.reconciler = Reconciler(call.deadline, call.check_mode, **gate)
        self.components = kept.attached(build(), call.params.get("kept")) if call.params["state"] == "present" else []

    def begin(self) -> None:
        call = self._call
        if not call.check_mode:
            gates.await_spared(call.params.get("spared_by") or {}, call.deadline)
            if call.params.get("needs_proof"):
                unproved.note_change(becomes_node="kubelet" in self._names)
            if needs := call.params.get("provides"):
                self.reconciler.changes += provisions.provide(needs, call.deadline)
        if self.components:
            self.reconciler.begin(self.components)

    def finish(self) -> dict[str, Any]:
        call, reconciler = self._call, self.reconciler
        if self.components:
            reconciler.finish()
        wanted = {component.name for component in self.components}
        reconciler.remove([name for name in reversed(self._names) if name not in wanted])
        proves_formed = self._marks_formed and call.params["from_plan"] and reconciler.wait and not call.check_mode
        if proves_formed and identity.mark_formed():
            reconciler.changes.append("record that the cluster is formed")
        return reconciler.result()
