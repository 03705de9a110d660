"""Removing what has left a set."""

from __future__ import annotations

from ..api.changes import Changes, some_of
from ..api.client import Client
from ..api.discovery import Discovery
from ..api.objects import ADMISSION, API_SERVICE, CRD, NAMESPACE, Json, Ref, condition, is_awaited, stage
from ..api.waiting import await_gone
from .ownership import Fate, fate, release_patch


def departed(recorded: list[Ref], wanted: list[Ref]) -> list[Ref]:
    """In the reverse of the order of applying."""
    staying = set(wanted)
    return sorted((ref for ref in recorded if ref not in staying), key=stage)[::-1]


class Pruner:
    def __init__(self, client: Client, changes: Changes, set_name: str, *, wait: bool, prune_protected: bool) -> None:
        self._client = client
        self._changes = changes
        self._set_name = set_name
        self._wait = wait
        self._prune_protected = prune_protected
        # What check mode has only pretended to clear away.
        self._pretended: list[Ref] = []

    def clear_the_way(self, refs: list[Ref]) -> list[Ref]:
        """Removes what could block the rest of the run: webhooks, policies and dead APIServices. Returns the rest."""
        discovery, rest = Discovery(self._client), []
        for ref in refs:
            found = self._find(discovery, ref) if ref.group == ADMISSION or ref.type == API_SERVICE else None
            # One that works is still needed to delete the objects that it serves.
            if not found or condition(found[1], "Available").get("status") == "True" or not self._remove(ref, *found):
                rest.append(ref)
            elif self._client.dry_run:
                self._pretended.append(ref)
        return rest

    def prune(self, refs: list[Ref], *, staying: list[Ref], kept_uids: set[str]) -> list[Ref]:
        """Returns the objects that were spared."""
        discovery, spared = Discovery(self._client, may_be_down=self._pretended), []
        for ref in refs:
            found = self._find(discovery, ref)
            # A member can be on record under a second identity, from before its kind's scope was known.
            if found is None or found[1]["metadata"].get("uid") in kept_uids:
                continue
            inside = [str(each) for each in staying if holds(found[1], each)]
            if inside and self._fate(ref, found[1]) is Fate.DELETE:
                self._changes.warn(f"Not pruned: {ref}. With it would go {some_of(inside)}.")
                spared.append(ref)
            elif not self._remove(ref, *found):
                spared.append(ref)
        return spared[::-1]

    def _find(self, discovery: Discovery, ref: Ref) -> tuple[str, Json] | None:
        resource = discovery.find_in_any_version(ref)
        live = self._client.get(resource.path(ref), f"reading {ref}") if resource else None
        return (resource.path(ref), live) if resource and live else None

    def _fate(self, ref: Ref, live: Json) -> Fate:
        return fate(ref, live, self._set_name, self._prune_protected)

    def _remove(self, ref: Ref, path: str, live: Json) -> bool:
        """Whether it has left the set."""
        client, verdict = self._client, self._fate(ref, live)
        # A dry run would still meet the webhooks that a real run has removed by now.
        if not self._pretended:
            if verdict is Fate.RELEASE:
                client.amend(path, live, lambda current: release_patch(current, self._set_name), f"releasing {ref}")
            elif verdict is Fate.DELETE:
                client.delete(path, live, f"deleting {ref}")
        if verdict is Fate.RELEASE:
            self._changes.note("release", ref)
        elif verdict is Fate.DELETE:
            self._changes.note_object("delete", ref, live, None)
            done = "Would delete" if client.dry_run else "Deleted"
            contents = " with all that it holds" if ref.type in (NAMESPACE, CRD) else ""
            self._changes.warn(f"{done} {ref}{contents}: it has left the set {self._set_name}.")
            # One at a time, so that an operator outlives the objects whose finalizers it must clear.
            if self._wait and is_awaited(live) and not client.dry_run:
                await_gone(client, path, live)
        return verdict is not Fate.SPARE


def holds(live: Json, member: Ref) -> bool:
    """Whether deleting the one deletes the other."""
    ref = Ref.of(live)
    if ref.type == CRD:
        return member.type == (live["spec"]["group"], live["spec"]["names"]["kind"])
    return ref.type == NAMESPACE and member.namespace == ref.name


def drop_selected_endpoints(client: Client, changes: Changes, service: Json, wanted: list[Ref]) -> None:
    """Kubernetes abandons a Service's endpoints when its selector goes, and they would keep drawing traffic."""
    ref = Ref.of(service)
    if ref.type != ("", "Service") or service["spec"].get("selector"):
        return
    slices = f"/apis/discovery.k8s.io/v1/namespaces/{ref.namespace}/endpointslices"
    selector = (
        f"kubernetes.io/service-name={ref.name},endpointslice.kubernetes.io/managed-by=endpointslice-controller.k8s.io"
    )
    doing = f"removing the former endpoints of {ref}"
    abandoned = list(client.items(slices, doing, labelSelector=selector))
    if not abandoned:
        return
    # Endpoints first: they are mirrored into slices, and the slices tell a later run that work is left.
    path = f"/api/v1/namespaces/{ref.namespace}/endpoints/{ref.name}"
    if Ref("", "Endpoints", ref.namespace, ref.name, "v1") not in wanted and (endpoints := client.get(path, doing)):
        client.delete(path, endpoints, doing)
    for each in abandoned:
        client.delete(f"{slices}/{each['metadata']['name']}", each, doing)
    changes.note("delete", f"the former endpoints of {ref}")
    changes.warn(f"{'Would delete' if client.dry_run else 'Deleted'} the former endpoints of {ref}.")
