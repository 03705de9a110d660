"""Waiting for objects to become ready or to go."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ...errors import DeadlineExceeded, SlipwayError
from ..sets import jobs
from . import events, readiness
from .changes import some_of
from .client import Client
from .objects import JOB, NAMESPACE, Json, Ref

# Pods and events are read only when a wait has failed, in time of their own.
EXPLAIN_SECONDS = 10
EXPLAINED_AT_MOST = 5


def await_ready(client: Client, objects: dict[str, Json], awaited: str) -> None:
    """`objects` maps API paths to their last seen state; what is ready there costs no request."""

    def why_not(body: Json) -> str | None:
        try:
            return readiness.obstacle(body)
        except readiness.Hopeless as error:
            raise SlipwayError(f"{error}{_explanation(client.with_time(EXPLAIN_SECONDS), body)}") from None

    pending = {path: body for path, body in objects.items() if why_not(body)}

    def obstacle() -> str | None:
        reasons = []
        for path, seen in list(pending.items()):
            ref = Ref.of(seen)
            live = client.get(path, f"reading {ref}")
            if live is None:
                reason = None if ref.type == JOB and jobs.deletes_itself(seen) else "it was deleted"
            else:
                reason = why_not(live)
            if reason:
                reasons.append(f"{ref}: {reason}")
            else:
                del pending[path]
        return some_of(reasons, "; ") or None

    try:
        client.wait(awaited, obstacle)
    except DeadlineExceeded as error:
        raise DeadlineExceeded(f"{error}{troubles(client, pending)}") from None


def await_gone(client: Client, path: str, doomed: Json) -> None:
    ref = Ref.of(doomed)

    def obstacle() -> str | None:
        live = client.get(path, f"reading {ref}")
        if live is None or live["metadata"]["uid"] != doomed["metadata"]["uid"]:
            return None
        if finalizers := live["metadata"].get("finalizers"):
            return f"it is held by the finalizers {', '.join(finalizers)}"
        # A Namespace says what is left in it.
        conditions = (live.get("status") or {}).get("conditions") or [] if ref.type == NAMESPACE else []
        held = [readiness.explain(each) for each in conditions if each.get("status") == "True"]
        return "; ".join(held) or "it is still terminating"

    try:
        client.wait(f"the deletion of {ref}", obstacle)
    except DeadlineExceeded as error:
        raise DeadlineExceeded(f"{error}{events.quoted(client, doomed)}") from None


def troubles(client: Client, objects: dict[str, Json]) -> str:
    """Lines to end a failure with: the stuck pods and the events of those that are not ready. Never raises."""
    client, found = client.with_time(EXPLAIN_SECONDS), []
    for path, seen in objects.items():
        with contextlib.suppress(SlipwayError):
            live = client.get(path, "reading what is not ready") if readiness.obstacle(seen) else None
            if live and readiness.obstacle(live):
                found.append(_explanation(client, live))
        if len(found) == EXPLAINED_AT_MOST:
            break
    return "".join(found)


def pods_of(client: Client, workload: Json) -> Iterator[Json]:
    ref = Ref.of(workload)
    if selector := readiness.pod_selector(workload):
        path = f"/api/v1/namespaces/{ref.namespace}/pods"
        yield from client.items(path, f"listing {ref}'s pods", labelSelector=selector)


def _explanation(client: Client, body: Json) -> str:
    own = events.quoted(client, body)
    lines = [f"{Ref.of(body)}{own}"] if own else []
    with contextlib.suppress(SlipwayError):
        stuck = [pod for pod in pods_of(client, body) if readiness.pod_trouble(pod)]
        # The newest is of the version that is awaited.
        for pod in sorted(stuck, key=lambda pod: pod["metadata"]["creationTimestamp"])[-1:]:
            node = f" on {pod['spec']['nodeName']}" if pod["spec"].get("nodeName") else ""
            title = f"pod {pod['metadata']['name']}{node}"
            lines.append(f"{title}: {readiness.pod_trouble(pod)}{events.quoted(client, pod)}")
    return "".join(f"\n{line}" for line in lines)
