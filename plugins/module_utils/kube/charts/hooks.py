"""Helm's hooks. It deletes whatever has a hook's name before it makes that, and does not ask whose it is."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ...errors import SlipwayError
from ..api.changes import some_of
from ..api.client import Client
from ..api.discovery import Discovery
from ..api.objects import CRD, NAMESPACE, Json, annotations_of
from ..sets.helm_hooks import HOOK
from ..sets.ownership import PROTECTED, is_in_set
from . import contents
from .contents import Items
from .history import History, Revision
from .model import Chart, Neighbours

INSTALL, UPGRADE, ROLLBACK, DELETE = (
    (f"pre-{verb}", f"post-{verb}") for verb in ("install", "upgrade", "rollback", "delete")
)
_ANEW = "before-hook-creation"
_DELETING = {_ANEW, "hook-succeeded"}


def due(hooks: Iterable[Json] | None, events: Collection[str]) -> list[Json]:
    """`hooks` are Helm's records of them."""
    return [hook for hook in hooks or () if set(hook.get("events") or ()).intersection(events)]


def refuse_losses(client: Client, hooks: list[Json], past: History, chart: Chart, neighbours: Neighbours) -> None:
    """Before an install or an upgrade that runs them."""
    if lost := _lost(client, hooks, chart.namespace):
        raise SlipwayError(
            f"Helm would delete {some_of(lost)}, which the chart makes as a hook. If that is meant, delete it yourself."
        )
    # A Job of the chart may have written one anew, without the annotation.
    former = [hook for each in past.in_effect for hook in past.content(each).get("hooks") or []]
    own = _objects(client, former, chart.namespace)
    for ref, item in _objects(client, hooks, chart.namespace).items():
        if ref.type in (CRD, NAMESPACE) or (live := item.live(client)) is None:
            continue
        if neighbours.is_anothers(ref, chart.release):
            raise SlipwayError(f"{ref} is both a hook of the chart and in another entry. Take it out of one.")
        is_own = ref in own or HOOK in annotations_of(live) or contents.owner(live) == chart.release
        if not (is_own or is_in_set(live, neighbours.set_name) or chart.take_over):
            raise SlipwayError(
                f"Helm would replace {ref}, which somebody else made, with a hook of the chart. "
                "If that is meant, give the entry `take_over: true`."
            )


def disarm(client: Client, past: History, revision: Revision, events: Collection[str]) -> None:
    """Before a rollback to it or its uninstall, which must not be refused. Their other hooks find the object there."""
    hooks = past.content(revision).get("hooks") or []
    if harmful := [hook for hook in due(hooks, events) if _lost(client, [hook], past.release.namespace)]:
        past.rewrite(revision, hooks=[hook for hook in hooks if hook not in harmful])


def _lost(client: Client, hooks: list[Json], namespace: str) -> list[str]:
    # Without a policy, a hook is deleted before it is made. Helm never deletes one that is a CRD.
    kinds = {kind for _group, kind in PROTECTED} - {CRD[1]}
    deleted = (hook for hook in hooks if _DELETING.intersection(hook.get("delete_policies") or [_ANEW]))
    items = _objects(client, [hook for hook in deleted if hook["kind"] in kinds], namespace)
    return [str(ref) for ref, item in items.items() if ref.type in PROTECTED and item.live(client)]


def _objects(client: Client, hooks: list[Json], namespace: str) -> Items:
    bodies = [body for hook in hooks for body in contents.parse(hook["manifest"])]
    return contents.located(bodies, namespace, Discovery(client)) if bodies else {}
