"""What the hook annotations of a rendered Helm chart mean, and when a hook is due."""

from __future__ import annotations

import re

from ..api.objects import CRD, NAMESPACE, RUN_ANNOTATION, Json, Ref, annotations_of, stage
from .record import Note

HOOK = "helm.sh/hook"
INSTALL = ("pre-install", "post-install")
UPGRADE = ("pre-upgrade", "post-upgrade")
BEFORE, AFTER = zip(INSTALL, UPGRADE)


def events(body: Json) -> list[str]:
    """Those of its events that a run can be."""
    return [event for event in (*INSTALL, *UPGRADE) if event in _words(body, HOOK)]


def is_hook(body: Json) -> bool:
    """A Namespace or CRD is needed first whatever its event, and deleting it would take all that it holds."""
    return bool(events(body)) and Ref.of(body).type not in (NAMESPACE, CRD)


def is_left_out(body: Json) -> bool:
    """Hooks for deletion, rollback and tests. Helm also passes over those whose event it does not know."""
    words = _words(body, HOOK)
    return bool(words) and not events(body) and "crd-install" not in words


def has_policy(body: Json, policy: str) -> bool:
    return policy in _words(body, f"{HOOK}-delete-policy")


def order(body: Json) -> tuple[int, int, str]:
    weight = annotations_of(body).get(f"{HOOK}-weight", "").strip()
    return int(weight) if re.fullmatch(r"[-+]?\d{1,18}", weight) else 0, stage(Ref.of(body)), body["metadata"]["name"]


def due(body: Json, note: Note, release: str, installing: bool) -> list[str]:
    """`release` is the digest of the hook's chart, and `installing` stays true until an install has finished."""
    own = events(body)
    if note.digest == release:
        return note.due
    if not installing:
        return [event for event in own if event in UPGRADE]
    # The chart has changed in the middle of its install. What is only for an install is not done twice.
    return [
        event
        for event, counterpart in zip(INSTALL, UPGRADE)
        if event in own and (not note.digest or event in note.due or counterpart in own)
    ]


def stamped(body: Json, event: str, release: str) -> Json:
    """So that the next run knows a Job that a killed one has started from one of an earlier occasion."""
    annotations = {**annotations_of(body), RUN_ANNOTATION: f"{event} {release}"}
    return {**body, "metadata": {**body["metadata"], "annotations": annotations}}


def _words(body: Json, annotation: str) -> list[str]:
    return [word.strip().lower() for word in annotations_of(body).get(annotation, "").split(",") if word.strip()]
