"""A chart as the controller has prepared it, and what the work on all of a set's releases shares."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, fields
from typing import NamedTuple

from ..api.objects import Json, Ref, digest

# To be ready, unless the entry has a `timeout`; and then to be rolled back.
READY_SECONDS = 600.0
ROLLBACK_SECONDS = 300.0


class Release(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"the Helm release {self.namespace}/{self.name}"


@dataclass(frozen=True)
class Chart:
    position: int
    name: str
    namespace: str
    # Where helm runs. Empty until it has been sent there.
    archive: str
    digest: str
    chart_name: str
    version: str
    values: Json = field(default_factory=dict, repr=False)
    secrets: Collection[str] = field(default=(), repr=False)
    secret_paths: Collection[list[str]] = ()
    wait: bool = True
    timeout: float | None = None
    take_over: bool = False
    # Rendered without a cluster, and so only a forecast. None if the templates need one.
    objects: list[Json] | None = field(default=None, repr=False)
    crds: list[Json] = field(default_factory=list, repr=False)

    @classmethod
    def of(cls, given: Json) -> Chart:
        return cls(**{each.name: given[each.name] for each in fields(cls) if each.name in given})

    @property
    def release(self) -> Release:
        return Release(self.namespace, self.name)

    @property
    def wanted(self) -> str:
        """Of all that makes a revision."""
        return digest([self.digest, self.values])


@dataclass(frozen=True)
class Neighbours:
    """What else the set has."""

    set_name: str
    # The inventory variable that lists its charts, if one does.
    variable: str
    # Those that Slipway has installed, listed or leaving. Their objects may pass to another.
    releases: Collection[Release]
    leaving: Collection[Release]
    # Object -> the release that is to have it, or None if a manifest is.
    claims: dict[Ref, Release | None]

    def is_anothers(self, ref: Ref, release: Release) -> bool:
        return self.claims.get(ref, release) != release
