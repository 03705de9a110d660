"""What stays when it leaves a release, and how Helm and the garbage collector are kept from deleting it."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from ..api.changes import Changes, some_of
from ..api.client import Client
from ..api.objects import Json, Ref, annotations_of
from ..sets.ownership import is_protected
from .contents import POLICY, Item, owner
from .model import Neighbours, Release

_RETENTION = "persistentVolumeClaimRetentionPolicy"

Found = list[tuple[Item, Json]]


@dataclass
class Parting:
    """Objects that leave a release, each with its live state."""

    doomed: Found = field(default_factory=list)
    # CRDs, Namespaces, volumes, claims, and those that are annotated to be kept.
    protected: Found = field(default_factory=list)
    # Those that a manifest or another release has, or is to have.
    passing: Found = field(default_factory=list)

    def secure(self, client: Client) -> Found:
        """Before an upgrade or a rollback. Returns the objects to `unshield` after it."""
        shielded = shield(client, self.passing)
        shield(client, self.protected)
        save_claims(client, self.doomed)
        return shielded

    def tell_the_protected(self, changes: Changes, release: Release) -> None:
        if names := [str(item.ref) for item, _live in self.protected]:
            changes.warn(f"Not deleted, though no longer part of {release}: {some_of(names)}.")


def part(
    client: Client, items: Iterable[Item], release: Release, neighbours: Neighbours, older: Collection[Ref] = ()
) -> Parting:
    """`older` were there before the revision that is undone."""
    parting = Parting()
    for item in items:
        if (live := item.live(client)) is None:
            continue
        if neighbours.is_anothers(item.ref, release) or owner(live) != release or item.ref in older:
            parting.passing.append((item, live))
        else:
            (parting.protected if is_protected(item.ref, live) else parting.doomed).append((item, live))
    return parting


def shield(client: Client, found: Found) -> Found:
    """An upgrade and a rollback go by the live object's annotation. Returns those that lacked it."""
    bare = [(item, live) for item, live in found if annotations_of(live).get(POLICY) != "keep"]
    for item, live in bare:
        _annotate(client, item, live, "keep")
    return bare


def unshield(client: Client, found: Found) -> None:
    for item, live in found:
        _annotate(client, item, live, None)


def save_claims(client: Client, doomed: Found) -> None:
    """A claim would go with its owner, such as a StatefulSet whose policy is to delete its claims."""
    uids = {live["metadata"]["uid"] for _item, live in doomed}
    for item, live in doomed:
        if item.ref.type == ("apps", "StatefulSet"):
            client.amend(item.path, live, _retaining, f"keeping the claims of {item.ref}")

    def disowning(claim: Json) -> Json | None:
        owners = claim["metadata"].get("ownerReferences") or []
        others = [each for each in owners if each["uid"] not in uids]
        return None if others == owners else {"metadata": {"ownerReferences": others}}

    for namespace in sorted({item.ref.namespace for item, _live in doomed} - {""}):
        folder = f"/api/v1/namespaces/{namespace}/persistentvolumeclaims"
        for claim in client.items(folder, "listing volume claims"):
            name = claim["metadata"]["name"]
            client.amend(f"{folder}/{name}", claim, disowning, f"keeping the claim {namespace}/{name}")


def _retaining(live: Json) -> Json | None:
    deletes = "Delete" in (live["spec"].get(_RETENTION) or {}).values()
    return {"spec": {_RETENTION: {"whenDeleted": "Retain", "whenScaled": "Retain"}}} if deletes else None


def _annotate(client: Client, item: Item, live: Json, policy: str | None) -> None:
    client.amend(item.path, live, functools.partial(_policy_patch, policy), f"annotating {item.ref}")


def _policy_patch(policy: str | None, _live: Json) -> Json:
    return {"metadata": {"annotations": {POLICY: policy}}}
