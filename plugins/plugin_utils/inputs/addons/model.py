"""What a list of addons comes to, once it has been read on the controller."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path

from ....module_utils.host.reconcile.resources import digest_of
from ....module_utils.kube.api.objects import Json


@dataclass(frozen=True)
class Entry:
    position: int  # from 1, as in an object's ORIGIN
    name: str  # empty if it has none; two charts share one only if their namespaces differ
    after: tuple[int, ...]  # the positions that its `after` names
    kind: str  # manifest, kustomization or chart
    label: str  # for messages: its name, or else its place in the operator's list
    images: tuple[str, ...] = ()  # those that the operator names, since no object does


@dataclass(frozen=True)
class Chart:
    position: int
    name: str
    namespace: str
    archive: Path  # packaged, whatever the source; it lasts as long as the run
    digest: str  # of the archive's files, and so the same when it is packaged again
    chart_name: str
    version: str
    values: Json = field(repr=False)
    # The texts among the values that no output may show.
    secrets: tuple[str, ...] = field(repr=False)
    # The keys that lead to each value, or list, that holds one.
    secret_paths: list[list[str]]
    wait: bool
    timeout: float | None
    take_over: bool
    # Rendered without a cluster, with hooks. None if the templates cannot do without one.
    objects: list[Json] | None = field(repr=False)
    # Those in the folders crds/, which are no templates.
    crds: list[Json] = field(repr=False)

    def as_json(self) -> Json:
        return {**vars(self), "archive": str(self.archive)}

    @classmethod
    def from_json(cls, fields: Json) -> Chart:
        return cls(**{**fields, "archive": Path(fields["archive"]), "secrets": tuple(fields["secrets"])})


@dataclass(frozen=True)
class Addons:
    entries: list[Entry] = field(default_factory=list)
    # Of the manifests and the kustomizations, each with its ORIGIN.
    objects: list[Json] = field(default_factory=list, repr=False)
    charts: list[Chart] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # An entry's name -> the addresses that it hands out.
    pools: dict[str, list[str]] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        """Empty if there is nothing to apply. What a chart renders may differ each time, so that does not count."""
        parts = [*self.objects, *([each.namespace, each.name, each.digest, each.values] for each in self.charts)]
        return digest_of(json.dumps(parts)) if parts else ""
