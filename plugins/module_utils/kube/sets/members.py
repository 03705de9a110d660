"""A set's objects under their true identities, and the places that they were read from."""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ...errors import SlipwayError
from ..api.discovery import Discovery
from ..api.objects import CRD, ORIGIN, Json, Ref, applicable, check, flatten, stage
from . import habits, helm_hooks


@dataclass(frozen=True)
class Outlook:
    """What the set's charts, and the order of its entries, mean for its objects."""

    # The entries that follow others, and so may use kinds that the cluster does not serve yet.
    later: Collection[int] = ()
    # By their type, the kinds that charts define: the chart's name, and whether the kind is namespaced.
    kinds: Mapping[tuple[str, str], tuple[str, bool]] = field(default_factory=dict)


class Members:
    def __init__(self, set_name: str, bodies: list[Json], discovery: Discovery, outlook: Outlook | None = None) -> None:
        self._discovery = discovery
        self.outlook = outlook or Outlook()
        self.left_out = [body for body in bodies if helm_hooks.is_left_out(body)]
        bodies = [body for body in bodies if not helm_hooks.is_left_out(body)]
        self._definitions = {defined_type(body): body for body in bodies if Ref.of(body).type == CRD}
        self._has_workloads = any(Ref.of(body).group in ("apps", "batch") for body in bodies)
        self._origins: dict[Ref, Json] = {}
        self.bodies: dict[Ref, Json] = {}
        for given in sorted(bodies, key=lambda body: stage(Ref.of(body))):
            body = habits.tidied(applicable(given, self._namespace(Ref.of(given), entry_of(given))))
            if self.bodies.setdefault(Ref.of(body), body) != body:
                raise SlipwayError(f"{Ref.of(body)} is in the set {set_name} twice, with different content.")
            self._origins[Ref.of(body)] = given.get(ORIGIN) or {}
        self.hooks = [ref for ref, body in self.bodies.items() if helm_hooks.is_hook(body)]
        self.ordinary = [ref for ref, body in self.bodies.items() if not helm_hooks.is_hook(body)]

    def of_entries(self, entries: Collection[int]) -> Members:
        part = copy.copy(self)
        part.bodies = {ref: body for ref, body in self.bodies.items() if self._origins[ref].get("entry") in entries}
        part.hooks, part.ordinary = (
            [ref for ref in refs if ref in part.bodies] for refs in (self.hooks, self.ordinary)
        )
        return part

    def variables(self) -> dict[Ref, str]:
        """The variable that lists each. An earlier release has put those that are left out on record too."""
        origins = {
            replace(Ref.of(body), namespace=namespace): body.get(ORIGIN) or {}
            for body in self.left_out
            for namespace in ("", Ref.of(body).namespace or "default")
        }
        return {ref: str(origin.get("variable", "")) for ref, origin in {**origins, **self._origins}.items()}

    def definition(self, ref: Ref) -> Ref | None:
        """The set's own CRD for the kind."""
        return Ref.of(applicable(self._definitions[ref.type], "")) if ref.type in self._definitions else None

    def is_operated(self, ref: Ref) -> bool:
        """Whether the set defines its kind, and has a workload that may look after it."""
        return self._has_workloads and ref.type in self._definitions

    def chart(self, hook: Ref) -> tuple[Ref, ...] | None:
        """The objects of the hook's file, or else of its entry. None if these are all hooks."""
        for key in ("file", "entry"):
            place = self._origins[hook].get(key)
            beside = tuple(ref for ref, origin in self._origins.items() if origin.get(key) == place)
            if not set(beside) <= set(self.hooks):
                return beside
        return None

    def _namespace(self, ref: Ref, entry: int) -> str:
        if ref.type in self._definitions:
            spec = self._definitions[ref.type]["spec"]
            if ref.version not in _served_versions(spec):
                raise SlipwayError(f"{ref} is {ref.api_version}, a version that its definition does not serve.")
            namespaced = spec.get("scope") != "Cluster"
        elif resource := self._discovery.find(ref):
            namespaced = resource.namespaced
        elif ref.type in self.outlook.kinds:
            chart, namespaced = self.outlook.kinds[ref.type]
            if entry not in self.outlook.later:
                raise SlipwayError(f"{ref}: its kind comes with the chart {chart}. Give its entry `after: [{chart}]`.")
        elif (
            (self._has_workloads or entry in self.outlook.later)
            and "." in ref.group
            and not self._discovery.find_in_any_version(ref)
        ):
            namespaced = True
        else:
            raise unserved(ref)
        return (ref.namespace or "default") if namespaced else ""


def entry_of(body: Json) -> int:
    position: int = (body.get(ORIGIN) or {}).get("entry", 0)
    return position


def checked(set_name: str, objects: list[Json]) -> list[Json]:
    bodies = list(flatten(objects))
    for position, body in enumerate(bodies, 1):
        try:
            check(body)
        except SlipwayError as error:
            raise SlipwayError(f"Object {position} of the set {set_name}: {error}.") from None
    return bodies


def unserved(ref: Ref) -> SlipwayError:
    return SlipwayError(
        f"{ref}: the cluster serves no kind {ref.kind} in {ref.api_version}. "
        "Correct the kind or apiVersion, or add its CustomResourceDefinition."
    )


def defined_type(definition: Json) -> tuple[str, str]:
    try:
        return str(definition["spec"]["group"]), str(definition["spec"]["names"]["kind"])
    except (KeyError, TypeError):
        raise SlipwayError(f"{Ref.of(definition)} lacks spec.group or spec.names.kind.") from None


def _served_versions(spec: Json) -> list[Any]:
    versions = spec["versions"] if isinstance(spec.get("versions"), list) else []
    return [each.get("name") for each in versions if isinstance(each, dict) and each.get("served")]
