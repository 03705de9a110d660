"""What runs to an end: Jobs, and the Pods among Helm's hooks."""

from __future__ import annotations

from ..api.objects import JOB, POD, RUN_ANNOTATION, Json, Ref, annotations_of, condition, digest

TTL = "ttlSecondsAfterFinished"
# These say how a Job is run, not what it does.
_MANNER = (TTL, "suspend", "parallelism", "activeDeadlineSeconds", "backoffLimit")


def is_run(body: Json) -> bool:
    return Ref.of(body).type == JOB or (Ref.of(body).type == POD and RUN_ANNOTATION in annotations_of(body))


def work_digest(job: Json) -> str:
    return digest({key: value for key, value in _spec(job).items() if key not in _MANNER})


def deletes_itself(job: Json) -> bool:
    return _spec(job).get(TTL) is not None


def is_suspended(job: Json) -> bool:
    return bool(_spec(job).get("suspend"))


def lasting(job: Json) -> Json:
    """Without its time to live: a Job that has deleted itself cannot tell whether it succeeded."""
    return {**job, "spec": {key: value for key, value in job["spec"].items() if key != TTL}}


def has_succeeded(live: Json) -> bool:
    return condition(live, "Complete").get("status") == "True" or _phase(live) == "Succeeded"


def has_failed(live: Json) -> bool:
    verdicts = (condition(live, name).get("status") for name in ("Failed", "FailureTarget"))
    return "True" in verdicts or _phase(live) == "Failed"


def must_start_anew(body: Json, live: Json) -> bool:
    """Beyond a change of its template, which only the server can judge."""
    occasion = annotations_of(body).get(RUN_ANNOTATION)
    if occasion and occasion != annotations_of(live).get(RUN_ANNOTATION):
        return True
    # A hook gets another try, as does a Job that would have deleted itself.
    return has_failed(live) and (bool(occasion) or deletes_itself(body))


def is_working(pod: Json) -> bool:
    status = pod.get("status") or {}
    containers = [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]
    return any("running" in (container.get("state") or {}) for container in containers)


def _spec(body: Json) -> Json:
    return body["spec"] if isinstance(body.get("spec"), dict) else {}


def _phase(live: Json) -> str | None:
    return (live.get("status") or {}).get("phase")
