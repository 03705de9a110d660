"""Whether an object is ready. Each predicate returns what is in the way, or None."""

from __future__ import annotations

from typing import Callable

from ...errors import SlipwayError
from ..sets import jobs
from .objects import API_SERVICE, CRD, JOB, POD, RUN_ANNOTATION, Json, Ref, annotations_of, condition


class Hopeless(SlipwayError):
    """Waiting cannot help."""


def obstacle(body: Json) -> str | None:
    """May raise Hopeless."""
    predicate = _PREDICATES.get(Ref.of(body).type)
    return predicate(body) if predicate else None


def pod_trouble(pod: Json) -> str | None:
    status = pod.get("status") or {}
    if status.get("phase") == "Succeeded" or _holds(pod, "Ready"):
        return None
    if condition(pod, "PodScheduled").get("status") == "False":
        return explain(condition(pod, "PodScheduled"))
    for container in [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]:
        state = container.get("state") or {}
        if "waiting" in state:
            return f"container {container['name']}: {explain(state['waiting'])}"
        # A terminated container's message is its own output, which may hold anything.
        if state.get("terminated", {}).get("exitCode"):
            return f"container {container['name']} exited with status {state['terminated']['exitCode']}"
    return explain(condition(pod, "Ready")) or explain(status) or f"it is {status.get('phase', 'Pending')}"


def pod_selector(workload: Json) -> str | None:
    """The label selector for the pods of a workload."""
    if Ref.of(workload).group not in ("apps", "batch"):
        return None
    selector = workload["spec"].get("selector") or {}
    terms = [f"{key}={value}" for key, value in (selector.get("matchLabels") or {}).items()]
    forms = {"In": "{0} in ({1})", "NotIn": "{0} notin ({1})", "Exists": "{0}", "DoesNotExist": "!{0}"}
    for term in selector.get("matchExpressions") or []:
        terms.append(forms[term["operator"]].format(term["key"], ",".join(term.get("values") or [])))
    return ",".join(terms) or None


def explain(state: Json) -> str:
    return ": ".join(filter(None, (state.get("reason"), state.get("message"))))


def _holds(body: Json, name: str) -> bool:
    return condition(body, name).get("status") == "True"


def _shortfall(body: Json, **wanted: int) -> str | None:
    status = body.get("status") or {}
    if status.get("observedGeneration", 0) < body["metadata"].get("generation", 1):
        return "its controller has not seen this version yet"
    for counter, count in wanted.items():
        if status.get(counter, 0) < count:
            return f"{counter} is {status.get(counter, 0)} of {count}"
    return None


def _deployment(body: Json) -> str | None:
    if body["spec"].get("paused"):
        return None
    replicas, status = body["spec"].get("replicas", 1), body.get("status") or {}
    reason = _shortfall(body, updatedReplicas=replicas, availableReplicas=replicas)
    if reason is None and status.get("replicas", 0) > status.get("updatedReplicas", 0):
        reason = "pods of the previous version are still in service"
    if reason and _holds(body, "ReplicaFailure"):
        return explain(condition(body, "ReplicaFailure"))
    return reason


def _daemon_set(body: Json) -> str | None:
    nodes = (body.get("status") or {}).get("desiredNumberScheduled", 0)
    rolls = body["spec"].get("updateStrategy", {}).get("type") != "OnDelete"
    return _shortfall(body, updatedNumberScheduled=nodes if rolls else 0, numberAvailable=nodes)


def _stateful_set(body: Json) -> str | None:
    replicas, strategy = body["spec"].get("replicas", 1), body["spec"].get("updateStrategy", {})
    held_back = (
        replicas if strategy.get("type") == "OnDelete" else strategy.get("rollingUpdate", {}).get("partition", 0)
    )
    return _shortfall(body, updatedReplicas=replicas - held_back, readyReplicas=replicas)


def _job(body: Json) -> str | None:
    for verdict in ("Failed", "FailureTarget"):
        if _holds(body, verdict):
            raise _failure(body, explain(condition(body, verdict)))
    return None if _holds(body, "Complete") or body["spec"].get("suspend") else "it has not completed"


def _pod(body: Json) -> str | None:
    if (body.get("status") or {}).get("phase") == "Failed":
        raise _failure(body, pod_trouble(body))
    if jobs.is_run(body) and not jobs.has_succeeded(body):
        return pod_trouble(body) or "it has not completed"
    return pod_trouble(body)


def _failure(body: Json, cause: str | None) -> Hopeless:
    is_hook = RUN_ANNOTATION in annotations_of(body)
    advice = "The next run starts it again." if is_hook else "Correct it, or delete it to have it run again."
    return Hopeless(f"{Ref.of(body)} failed ({cause}). {advice}")


def _definition(body: Json) -> str | None:
    if condition(body, "NamesAccepted").get("status") == "False":
        raise Hopeless(f"{Ref.of(body)} is not accepted: {explain(condition(body, 'NamesAccepted'))}")
    return None if _holds(body, "Established") else "it is not established"


def _api_service(body: Json) -> str | None:
    return None if _holds(body, "Available") else explain(condition(body, "Available")) or "it is not available"


_PREDICATES: dict[tuple[str, str], Callable[[Json], str | None]] = {
    ("apps", "Deployment"): _deployment,
    ("apps", "DaemonSet"): _daemon_set,
    ("apps", "StatefulSet"): _stateful_set,
    JOB: _job,
    POD: _pod,
    CRD: _definition,
    API_SERVICE: _api_service,
}
