"""How the workloads of Slipway's sets are doing, those of manifests and of charts alike. It only reads."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from datetime import datetime, timezone

from ..api import readiness
from ..api.client import Client
from ..api.objects import JOB, POD, RUN_ANNOTATION, SET_ANNOTATION_PREFIX, Json, Ref, annotations_of, condition

HEALTH_ANNOTATION = "slipway.k8s/health"
MOST_PODS = 10
_RESOURCES = {
    "/apis/apps/v1": ("deployments", "daemonsets", "statefulsets", "replicasets"),
    "/apis/batch/v1": ("jobs",),
    "/api/v1": ("pods",),
}
_DOING = "looking at the addons' workloads"


def survey(client: Client, releases: Collection[tuple[str, str]], nodes: list[Json]) -> list[Json]:
    """`releases` are the namespaces and names of those that belong to a set."""
    ready_since = {node["metadata"]["name"]: condition(node, "Ready").get("lastTransitionTime") for node in nodes}
    return [_described(client, body, ready_since) for body in _bodies(client, releases)]


def _bodies(client: Client, releases: Collection[tuple[str, str]]) -> Iterator[Json]:
    for root, resource in ((root, each) for root, resources in _RESOURCES.items() for each in resources):
        for each in client.for_metadata().items(f"{root}/{resource}", _DOING, **_unfinished(resource)):
            path = "{}/namespaces/{namespace}/{}/{name}".format(root, resource, **each["metadata"])
            if _is_watched(each, releases) and (body := client.get(path, _DOING)):
                yield body


def _unfinished(resource: str) -> dict[str, str]:
    """A pod that has done its work is no concern, and a cluster may have very many."""
    return {"fieldSelector": "status.phase!=Succeeded"} if resource == "pods" else {}


def _is_watched(body: Json, releases: Collection[tuple[str, str]]) -> bool:
    notes, metadata = annotations_of(body), body["metadata"]
    # A Deployment passes its annotations on to its ReplicaSets.
    is_part = any(owner.get("controller") for owner in metadata.get("ownerReferences") or [])
    if is_part or metadata.get("deletionTimestamp") or RUN_ANNOTATION in notes or "helm.sh/hook" in notes:
        return False
    release = notes.get("meta.helm.sh/release-namespace"), notes.get("meta.helm.sh/release-name")
    is_ours = release in releases or any(key.startswith(SET_ANNOTATION_PREFIX) for key in notes)
    return is_ours and notes.get(HEALTH_ANNOTATION, "").lower() != "false"


def _described(client: Client, body: Json, ready_since: dict[str, str | None]) -> Json:
    ref = Ref.of(body)
    pods = [] if ref.type == JOB else [body] if ref.type == POD else _pods(client, body)
    troubled = [(pod, why) for pod in pods if (why := readiness.pod_trouble(pod))]
    try:
        # A Job that is still at work is not in trouble.
        obstacle = readiness.obstacle(body)
        obstacle = None if ref.type == JOB else obstacle
    except readiness.Hopeless as failure:
        obstacle = str(failure)
    if ref.kind == "ReplicaSet" and (body.get("status") or {}).get("readyReplicas", 0) < body["spec"]["replicas"]:
        obstacle = "not all of its pods are ready"
    if obstacle and troubled and ref.type != POD:
        obstacle += f"; {troubled[0][0]['metadata']['name']}: {troubled[0][1]}"
    restarts = [each for pod in pods for each in _restarts(pod, client.server_time(), ready_since)]
    return {
        "kind": ref.kind,
        "namespace": ref.namespace,
        "name": ref.name,
        "trouble": obstacle,
        "nodes": sorted({pod["spec"].get("nodeName", "") for pod, _why in troubled}) if obstacle else [],
        "restarts": sorted(restarts, key=lambda each: each["seconds_ago"])[:MOST_PODS],
    }


def _pods(client: Client, workload: Json) -> list[Json]:
    """Without those that are on their way out, or that an eviction has left behind."""
    path = f"/api/v1/namespaces/{workload['metadata']['namespace']}/pods"
    listed = client.items(path, _DOING, labelSelector=readiness.pod_selector(workload) or "")
    return [
        pod
        for pod in listed
        if not pod["metadata"].get("deletionTimestamp") and pod["status"].get("phase") not in ("Failed", "Succeeded")
    ]


def _restarts(pod: Json, now: datetime, ready_since: dict[str, str | None]) -> Iterator[Json]:
    """Each container's last one, unless that came with its node's own start."""
    node, status = pod["spec"].get("nodeName", ""), pod.get("status") or {}
    for container in [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]:
        ended = (container.get("lastState") or {}).get("terminated") or {}
        at = ended.get("finishedAt") or ""
        if at and at > (ready_since.get(node) or "") and ended.get("reason") != "Unknown":
            moment = datetime.strptime(at, "%Y-%m-%dT%H:%M:%SZ").replace(tzinfo=timezone.utc)
            yield {
                "pod": pod["metadata"]["name"],
                "container": container["name"],
                "count": container.get("restartCount", 0),
                "exit_status": ended.get("exitCode", 0),
                "reason": ended.get("reason", ""),
                "seconds_ago": max(0, round((now - moment).total_seconds())),
            }
