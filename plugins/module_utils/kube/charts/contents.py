"""The objects of a release: read from Helm's text, found in the cluster, and marked as Helm marks them."""

from __future__ import annotations

import importlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from ...errors import SlipwayError
from ..api.client import Client
from ..api.discovery import Discovery
from ..api.objects import CRD, Json, Ref, annotations_of, applicable, check, flatten
from ..api.scalars import LETTERS, unquoted
from ..sets.helm_hooks import HOOK
from ..sets.members import defined_type
from .model import Release

# Helm's field manager.
MANAGER = "helm"
POLICY = "helm.sh/resource-policy"
MANAGED_BY = "app.kubernetes.io/managed-by"
OWNER = ("meta.helm.sh/release-namespace", "meta.helm.sh/release-name")


@dataclass(frozen=True)
class Item:
    ref: Ref
    # Empty while the cluster does not serve its kind.
    path: str
    body: Json

    def live(self, client: Client) -> Json | None:
        return client.get(self.path, f"reading {self.ref}") if self.path else None

    def as_applied(self, release: Release | None = None) -> Json:
        """With the marks that Helm adds for that release."""
        check(self.body)
        body = applicable(self.body, self.ref.namespace)
        if release:
            metadata = body["metadata"]
            metadata["labels"] = {**(metadata.get("labels") or {}), MANAGED_BY: "Helm"}
            metadata["annotations"].update(zip(OWNER, release))
        return body


Items = dict[Ref, Item]


def located(bodies: Iterable[Json], namespace: str, discovery: Discovery, crds: Iterable[Json] = ()) -> Items:
    """`crds` tell the scope of kinds that are yet to come. An object whose name the server chooses is left out."""
    bodies, found = [body for body in bodies if _is_named(body)], {}
    scopes = kinds_of([*crds, *bodies])
    for body in bodies:
        ref = Ref.of(body)
        resource = discovery.find_in_any_version(ref)
        is_namespaced = resource.namespaced if resource else scopes.get(ref.type, True)
        ref = replace(ref, namespace=str(ref.namespace or namespace) if is_namespaced else "")
        found[ref] = Item(ref, resource.path(ref) if resource else "", body)
    return found


def kinds_of(bodies: Iterable[Json]) -> dict[tuple[str, str], bool]:
    """Those that the CRDs among them define, and whether each is namespaced."""
    crds = [body for body in bodies if _is_named(body) and Ref.of(body).type == CRD]
    return {defined_type(body): body["spec"].get("scope") != "Cluster" for body in crds}


def without_hooks(bodies: Iterable[Json]) -> list[Json]:
    return [body for body in bodies if _is_named(body) and HOOK not in annotations_of(body)]


def owner(live: Json) -> Release | None:
    namespace, name = (annotations_of(live).get(key) for key in OWNER)
    return Release(namespace, name) if namespace and name else None


def parse(manifest: str) -> list[Json]:
    """As Helm reads it: a date or `12:30` stays text, and the last of two keys counts."""
    # The Kubernetes client needs this library, so it is wherever that is.
    yaml: Any = importlib.import_module("yaml")

    def resolve(_loader: Any, kind: Any, _value: Any, implicit: Any) -> str:
        return "plain" if kind is yaml.ScalarNode and implicit[0] else "other"

    loader = type("Loader", (getattr(yaml, "CBaseLoader", yaml.BaseLoader),), {"resolve": resolve})
    try:
        documents = [_value(node) for node in yaml.compose_all(manifest, loader)]
    except (yaml.YAMLError, RecursionError, TypeError) as error:
        # The library quotes the line, which may be a Secret's.
        raise SlipwayError(f"the manifest that Helm has rendered cannot be read ({type(error).__name__})") from None
    return [body for body in flatten(documents) if isinstance(body, dict)]


def as_manifest(bodies: Iterable[Json]) -> str:
    return "".join(f"---\n# Source: slipway\n{as_yaml(body)}\n" for body in bodies)


def as_yaml(value: Any) -> str:
    """JSON that a YAML reader takes alike. That has no surrogate pairs, and refuses or folds some bare characters."""
    unsafe = (*range(0x7F, 0xA0), 0x2028, 0x2029, 0xFEFF, 0xFFFE, 0xFFFF)
    return json.dumps(value, ensure_ascii=False).translate({code: f"\\u{code:04x}" for code in unsafe})


def _value(node: Any) -> Any:
    if node.id == "sequence":
        return [_value(each) for each in node.value]
    if node.id == "scalar":
        is_typed = node.tag == "plain" or node.tag.endswith((":int", ":float", ":bool", ":null"))
        return LETTERS.get(node.value, unquoted(node.value)) if is_typed else node.value
    found: Json = {}
    for key, inner in node.value:
        value = _value(inner)
        if (key.tag, key.value) == ("plain", "<<"):
            for merged in reversed(value) if isinstance(value, list) else [value]:
                found.update(merged)
        else:
            found[key.value] = value
    return found


def _is_named(body: Json) -> bool:
    metadata = body.get("metadata")
    parts = (body.get("apiVersion"), body.get("kind"), isinstance(metadata, dict) and metadata.get("name"))
    return all(part and isinstance(part, str) for part in parts)
