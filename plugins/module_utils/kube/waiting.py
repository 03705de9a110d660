"""Waiting for objects to become ready or to go."""

from __future__ import annotations

from . import readiness
from .changes import some_of
from .client import Client
from .objects import Json, Ref

# Pod lists are large, so they are read only when the wait is about to fail.
EXPLAIN_SECONDS = 10


def await_ready(client: Client, objects: dict[str, Json], awaited: str) -> None:
    """`objects` maps API paths to their last seen state; what is ready there costs no request."""
    pending = {path: body for path, body in objects.items() if readiness.obstacle(body)}

    def obstacle() -> str | None:
        reasons = []
        for path, seen in list(pending.items()):
            ref = Ref.of(seen)
            live = client.get(path, f"reading {ref}")
            if live is None:
                self_deleting = ref.type == readiness.JOB and "ttlSecondsAfterFinished" in seen["spec"]
                reason = None if self_deleting else "it was deleted"
            elif (reason := readiness.obstacle(live)) and client.deadline.remaining() < EXPLAIN_SECONDS:
                reason += _stuck_pod(client, live)
            if reason:
                reasons.append(f"{ref}: {reason}")
            else:
                del pending[path]
        return some_of(reasons, "; ") or None

    client.wait(awaited, obstacle)


def await_gone(client: Client, path: str, doomed: Json) -> None:
    ref = Ref.of(doomed)

    def obstacle() -> str | None:
        live = client.get(path, f"reading {ref}")
        if live is None or live["metadata"]["uid"] != doomed["metadata"]["uid"]:
            return None
        finalizers = live["metadata"].get("finalizers")
        return f"it is held by the finalizers {', '.join(finalizers)}" if finalizers else "it is still terminating"

    client.wait(f"the deletion of {ref}", obstacle)


def _stuck_pod(client: Client, workload: Json) -> str:
    selector, ref = readiness.pod_selector(workload), Ref.of(workload)
    if selector is None:
        return ""
    for pod in client.items(
        f"/api/v1/namespaces/{ref.namespace}/pods", f"listing {ref}'s pods", labelSelector=selector
    ):
        if trouble := readiness.pod_trouble(pod):
            node = f" on {pod['spec']['nodeName']}" if pod["spec"].get("nodeName") else ""
            return f" (pod {pod['metadata']['name']}{node}: {trouble})"
    return ""
