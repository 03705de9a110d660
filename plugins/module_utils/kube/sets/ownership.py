"""Whose an object is, and so what may happen when it leaves a set.

The mark travels in the request that creates the object, so no killed run can separate the two.
"""

from __future__ import annotations

from enum import Enum

from ..api.objects import CRD, NAMESPACE, SET_ANNOTATION_PREFIX, Json, Ref, annotations_of

CREATED = "created"
ADOPTED = "adopted"
PROTECTED = (NAMESPACE, CRD, ("", "PersistentVolumeClaim"), ("", "PersistentVolume"))


class Fate(Enum):
    DELETE = "delete"
    SPARE = "spare"  # Stays in the cluster and in the record.
    RELEASE = "release"  # Stays in the cluster, without this set's mark.
    FORGET = "forget"  # Gone already, or replaced by somebody else's.


def field_manager(set_name: str) -> str:
    return f"slipway/{set_name}"


def marked(body: Json, set_name: str, live: Json | None) -> Json:
    """An object that one set created still counts as created in the set that it moves to."""
    origin = CREATED if live is None or CREATED in _marks(live).values() else ADOPTED
    mark = {SET_ANNOTATION_PREFIX + set_name: origin}
    return {**body, "metadata": {**body["metadata"], "annotations": {**annotations_of(body), **mark}}}


def fate(ref: Ref, live: Json | None, set_name: str, prune_protected: bool) -> Fate:
    marks = _marks(live) if live else {}
    if set_name not in marks:
        return Fate.FORGET
    if marks != {set_name: CREATED}:
        return Fate.RELEASE
    return Fate.SPARE if live and is_protected(ref, live) and not prune_protected else Fate.DELETE


def is_protected(ref: Ref, live: Json) -> bool:
    return ref.type in PROTECTED or annotations_of(live).get("helm.sh/resource-policy") == "keep"


def is_in_set(live: Json, set_name: str) -> bool:
    return set_name in _marks(live)


def release_patch(live: Json, set_name: str) -> Json:
    """Drops the set's claim on fields too, or the object's next owner could never remove them."""
    managers = live["metadata"].get("managedFields") or []
    others = [entry for entry in managers if entry.get("manager") != field_manager(set_name)]
    return {"metadata": {"annotations": {SET_ANNOTATION_PREFIX + set_name: None}, "managedFields": others}}


def handover_patch(live: Json, set_name: str, heir: str) -> Json | None:
    """Makes the set's fields another manager's, whose next apply removes those that it lacks, the mark included."""
    managers, own = live["metadata"].get("managedFields") or [], field_manager(set_name)
    if not any(entry.get("manager") == own for entry in managers):
        return None
    others = [entry for entry in managers if (entry.get("manager"), entry.get("operation")) != (heir, "Apply")]
    renamed = [{**entry, "manager": heir} if entry.get("manager") == own else entry for entry in others]
    return {"metadata": {"managedFields": renamed}}


def _marks(live: Json) -> dict[str, str]:
    return {
        key[len(SET_ANNOTATION_PREFIX) :]: origin
        for key, origin in annotations_of(live).items()
        if key.startswith(SET_ANNOTATION_PREFIX)
    }
