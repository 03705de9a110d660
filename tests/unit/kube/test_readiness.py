import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.readiness import obstacle, pod_selector, pod_trouble

VERSIONS = {
    "Job": "batch/v1",
    "Pod": "v1",
    "CustomResourceDefinition": "apiextensions.k8s.io/v1",
    "APIService": "apiregistration.k8s.io/v1",
}


def live(kind, spec=None, **status):
    return {
        "apiVersion": VERSIONS.get(kind, "apps/v1"),
        "kind": kind,
        "metadata": {"name": "x", "generation": 2},
        "spec": spec or {},
        "status": {"observedGeneration": 2, **status},
    }


def holding(name, status="True", **more):
    return [{"type": name, "status": status, **more}]


@pytest.mark.parametrize(
    "body",
    [
        live("Deployment", replicas=1, updatedReplicas=1, availableReplicas=1),
        live("Deployment", {"replicas": 0}),
        live("Deployment", {"paused": True}),
        live("DaemonSet"),
        live("DaemonSet", {"updateStrategy": {"type": "OnDelete"}}, desiredNumberScheduled=2, numberAvailable=2),
        live("StatefulSet", {"updateStrategy": {"rollingUpdate": {"partition": 1}}}, readyReplicas=1),
        live("Job", conditions=holding("Complete")),
        live("Job", {"suspend": True}),
        live("Pod", phase="Succeeded"),
        live("Pod", phase="Running", conditions=holding("Ready")),
        live("CustomResourceDefinition", conditions=holding("Established")),
        live("APIService", conditions=holding("Available")),
        {**live("Deployment"), "apiVersion": "example.com/v1"},
    ],
)
def test_ready(body):
    assert obstacle(body) is None


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (live("Deployment", observedGeneration=1, updatedReplicas=1, availableReplicas=1), "has not seen"),
        (live("Deployment", replicas=2, updatedReplicas=1, availableReplicas=1), "previous version"),
        (live("Deployment", conditions=holding("ReplicaFailure", message="exceeded quota")), "exceeded quota"),
        (live("DaemonSet", desiredNumberScheduled=3, updatedNumberScheduled=3, numberAvailable=2), "2 of 3"),
        (live("StatefulSet", readyReplicas=1), "updatedReplicas is 0 of 1"),
        (live("Job", failed=1), "not completed"),
        (live("Pod"), "Pending"),
        (live("CustomResourceDefinition", conditions=None), "not established"),
        (live("APIService", conditions=holding("Available", "False", reason="MissingEndpoints")), "MissingEndpoints"),
    ],
)
def test_not_ready(body, reason):
    assert reason in obstacle(body)


@pytest.mark.parametrize(
    "body",
    [
        live("Job", conditions=holding("Failed", reason="Because")),
        live("Pod", phase="Failed", reason="Because"),
        live("CustomResourceDefinition", conditions=holding("NamesAccepted", "False", reason="Because")),
    ],
)
def test_a_lost_cause_fails_at_once(body):
    with pytest.raises(SlipwayError, match="Because"):
        obstacle(body)


def test_a_stuck_pod_names_its_container():
    waiting = {"name": "web", "state": {"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}}}
    assert pod_trouble(live("Pod", containerStatuses=[waiting])) == "container web: ImagePullBackOff: no such image"


def test_selector_covers_expressions():
    terms = [{"key": "b", "operator": "In", "values": ["1", "2"]}, {"key": "c", "operator": "DoesNotExist"}]
    workload = live("Deployment", {"selector": {"matchLabels": {"a": "x"}, "matchExpressions": terms}})
    assert pod_selector(workload) == "a=x,b in (1,2),!c"
