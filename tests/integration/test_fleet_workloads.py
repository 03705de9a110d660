"""The addons' workloads, on a real API server on loopback. No node runs a pod, so the test writes their status."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.kube.addons import workloads as subject
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs import foreign
from harness import workloads
from harness.lab import eventually

pytestmark = pytest.mark.full
OF_A_SET = {"set.slipway.k8s/addons": "created"}


def of_release(name):
    return {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": "default"}


def ago(seconds):
    return f"{datetime.now(UTC) - timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"


def add(plane, name, annotations, kind="Deployment"):
    body = workloads.deployment(name, 1)
    body["spec"]["template"]["spec"].update(nodeName="n1")
    if kind == "Pod":
        body = {"apiVersion": "v1", **body["spec"]["template"]}
    plane.apply({**body, "kind": kind, "metadata": {"name": name, "labels": {"app": name}, "annotations": annotations}})


def report(plane, name, ready, **container):
    (pod,) = eventually(lambda: plane.get("pods", f"--selector=app={name}")["items"], "its pod")
    own = {"name": "main", "image": workloads.IMAGE, "imageID": "", "ready": ready, "restartCount": 0, **container}
    condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": ago(5)}
    status = json.dumps({"status": {"phase": "Running", "conditions": [condition], "containerStatuses": [own]}})
    plane.kubectl("patch", "pod", pod["metadata"]["name"], "--subresource=status", "--type=merge", f"--patch={status}")


def survey(plane, ready_seconds=1000):
    node = {"metadata": {"name": "n1"}, "status": {"conditions": [{"type": "Ready"}]}}
    node["status"]["conditions"][0]["lastTransitionTime"] = ago(ready_seconds)
    found = subject.survey(foreign.connect(str(plane.kubeconfig), 30), {("default", "ours")}, [node])
    assert len(found) == len({each["name"] for each in found})
    return {each["name"]: each for each in found}


@pytest.fixture(scope="module", autouse=True)
def node(plane):
    plane.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"}})


def test_it_takes_those_of_manifests_and_charts_and_no_others(plane):
    for kind in ("Deployment", "StatefulSet", "ReplicaSet", "Pod"):
        add(plane, kind.lower(), OF_A_SET, kind)
    add(plane, "chart", of_release("ours"))
    add(plane, "foreign-chart", of_release("theirs"))
    add(plane, "users", {})
    add(plane, "hook", {**of_release("ours"), "helm.sh/hook": "test"}, "Pod")
    add(plane, "exempt", {**OF_A_SET, "slipway.k8s/health": "false"})
    names = {"deployment", "statefulset", "replicaset", "pod", "chart"}
    assert {name for name, each in survey(plane).items() if each["trouble"]} == survey(plane).keys() == names
    for name in names:
        report(plane, name, True)
    eventually(lambda: not any(each["trouble"] or each["restarts"] for each in survey(plane).values()), "all are ready")


def test_a_crash_is_named_with_its_cause_and_its_node(plane):
    report(plane, "chart", False, state={"waiting": {"reason": "CrashLoopBackOff"}})
    trouble = eventually(lambda: survey(plane)["chart"]["trouble"], "it is not ready")
    assert "container main: CrashLoopBackOff" in trouble and survey(plane)["chart"]["nodes"] == ["n1"]


def test_a_restart_is_seen_while_the_pod_is_ready_unless_its_node_has_started(plane):
    ended = {"exitCode": 3, "reason": "Error", "finishedAt": ago(100), "message": "hunter2"}
    report(plane, "deployment", True, restartCount=2, lastState={"terminated": ended})
    found = survey(plane)["deployment"]
    (restart,) = found["restarts"]
    assert (found["trouble"], restart["count"], restart["exit_status"]) == (None, 2, 3)
    assert 99 <= restart["seconds_ago"] < 130 and "hunter2" not in str(found)
    assert not survey(plane, ready_seconds=50)["deployment"]["restarts"]
    report(plane, "deployment", True, restartCount=3, lastState={"terminated": {**ended, "reason": "Unknown"}})
    assert not survey(plane)["deployment"]["restarts"]
