"""Replacing the pods that may have loaded the cluster's CA, or something else, before it changed."""

from __future__ import annotations

from collections import defaultdict
from typing import Callable

from ...entry import Call
from ...errors import SlipwayError
from ..api.changes import Changes, some_of
from ..api.client import Client
from ..api.objects import Json, annotations_of, condition
from ..controllers import await_leader
from .drain import evict, irreplaceable
from .losses import ROOT_CA, controller_of, mounts_ca, name_of


def restart_stale_pods(call: Call) -> Json:
    client, changes = Client(call), Changes(call.diff_mode)
    if call.check_mode:
        return {"changed": True}
    published = _await_publication(client, call.params["certificates"])
    stale = [pod for pod in at_work(client) if is_stale(pod, published)]
    left, why = left_to_operator(client, call.params, stale)
    if left:
        raise SlipwayError(
            f"Both CAs are trusted now, but these pods may know only the old one: {some_of(left)}. "
            f"Slipway leaves them, since {why}. Delete or replace them, and run rotate_ca again."
        )
    replace(client, changes, lambda pod: is_stale(pod, published))
    return changes.result()


def left_to_operator(client: Client, params: Json, stale: list[Json]) -> tuple[list[str], str]:
    """The names of those that may not be evicted, and why."""
    if not params["evict"]:
        return list(map(name_of, stale)), "slipway_restart_pods is false"
    bare = [] if params["force"] else irreplaceable(client, stale)
    return list(map(name_of, bare)), "nothing would replace them and slipway_drain_force is not set"


def replace(client: Client, changes: Changes, must_go: Callable[[Json], bool]) -> None:
    """Evicts them so that each owner keeps serving, and returns when all are gone."""
    pods = at_work(client)
    stale = list(filter(must_go, pods))
    bare = {pod["metadata"]["uid"] for pod in irreplaceable(client, stale)}
    if stale:
        await_leader(client, changes)
    serving = {owner: sum(map(_is_ready, group)) for owner, group in _by_owner(pods).items()}

    def obstacle() -> str | None:
        reasons = []
        for owner, group in _by_owner(at_work(client)).items():
            left = list(filter(must_go, group))
            if not owner or any(pod["metadata"]["uid"] in bare for pod in left):
                # No replacement will come.
                reasons += [evict(client, changes, pod) for pod in left]
            elif pod := next_to_go(group, left, serving.get(owner, 0)):
                reasons.append(evict(client, changes, pod))
            elif left:
                reasons.append(f"{name_of(left[0])} waits until the pods replaced before it are Ready")
        return some_of(reasons, "; ") or None

    with changes.told_on_failure():
        client.wait("the pods to restart", obstacle)


def is_stale(pod: Json, published: dict[str, str]) -> bool:
    """`published` has the time at which each namespace got the new CA. Such times sort as text."""
    began = pod.get("status", {}).get("startTime")
    return mounts_ca(pod) and bool(began) and began <= published.get(pod["metadata"]["namespace"], "")


def next_to_go(group: list[Json], stale: list[Json], serving_at_first: int) -> Json | None:
    """Of one owner's pods: any that does not serve, or else one at a time."""
    present = [pod for pod in stale if not pod["metadata"].get("deletionTimestamp")]
    idle = [pod for pod in present if not _is_ready(pod)]
    can_spare = sum(map(_is_ready, group)) >= serving_at_first
    return next(iter(idle or (present if can_spare else [])), None)


def _await_publication(client: Client, certificates: int) -> dict[str, str]:
    published: dict[str, str] = {}

    def obstacle() -> str | None:
        behind = []
        for each in client.items("/api/v1/configmaps", "reading the CA", fieldSelector=f"metadata.name={ROOT_CA}"):
            metadata = each["metadata"]
            times = [entry.get("time", "") for entry in metadata.get("managedFields", [])]
            published[metadata["namespace"]] = max([metadata["creationTimestamp"], *times])
            if each.get("data", {}).get("ca.crt", "").count("BEGIN CERTIFICATE") != certificates:
                behind.append(metadata["namespace"])
        return some_of(behind) or None

    client.wait("the controller manager to publish the new CA in these namespaces", obstacle)
    return published


def at_work(client: Client) -> list[Json]:
    running = client.items("/api/v1/pods", "listing pods", fieldSelector="status.phase!=Succeeded,status.phase!=Failed")
    return [pod for pod in running if "kubernetes.io/config.mirror" not in annotations_of(pod)]


def _by_owner(pods: list[Json]) -> dict[str, list[Json]]:
    groups = defaultdict(list)
    for pod in pods:
        groups[controller_of(pod).get("uid", "")].append(pod)
    return groups


def _is_ready(pod: Json) -> bool:
    return condition(pod, "Ready").get("status") == "True" and not pod["metadata"].get("deletionTimestamp")
