"""Removing what has left a set."""

from __future__ import annotations

from .changes import Changes
from .client import Client
from .discovery import Discovery
from .objects import Json, Ref, is_awaited, stage
from .ownership import Fate, fate, release_patch
from .waiting import await_gone


def departed(recorded: list[Ref], wanted: list[Ref]) -> list[Ref]:
    """In the reverse of the order of applying."""
    staying = set(wanted)
    return sorted((ref for ref in recorded if ref not in staying), key=stage)[::-1]


def prune(
    client: Client,
    changes: Changes,
    set_name: str,
    refs: list[Ref],
    *,
    kept_uids: set[str],
    wait: bool,
    prune_protected: bool,
) -> list[Ref]:
    """Returns the objects that were spared."""
    discovery, spared = Discovery(client), []
    for ref in refs:
        resource = discovery.find_in_any_version(ref)
        if resource is None:
            continue
        path = resource.path(ref)
        live = client.get(path, f"reading {ref}")
        # A member can be on record under a second identity, from before its kind's scope was known.
        if live is None or live["metadata"].get("uid") in kept_uids:
            continue
        verdict = fate(ref, live, set_name, prune_protected)
        if verdict is Fate.SPARE:
            spared.append(ref)
        elif verdict is Fate.RELEASE:
            client.amend(path, live, lambda current: release_patch(current, set_name), f"releasing {ref}")
            changes.note("release", ref)
        elif verdict is Fate.DELETE:
            client.delete(path, live, f"deleting {ref}")
            changes.note_object("delete", ref, live, None)
            # One at a time, so that an operator outlives the objects whose finalizers it must clear.
            if wait and is_awaited(live) and not client.dry_run:
                await_gone(client, path, live)
    return spared[::-1]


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
