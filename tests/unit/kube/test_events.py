from urllib.parse import unquote

from ansible_collections.slipway.k8s.plugins.module_utils.kube.api import events
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.client import Client

POD = {"metadata": {"name": "web", "namespace": "shop", "uid": "u1"}}


def event(reason, message, time):
    return {"reason": reason, "message": message, "lastTimestamp": f"2030-01-01T00:00:0{time}Z"}


def test_the_latest_of_each_reason_is_read_after_the_deadline(api):
    found = [event("FailedMount", "old", 1), event("Unhealthy", "a\nb", 2), event("FailedMount", "new", 3)]
    client = Client(api.call((200, {"items": found}), seconds=0))
    assert events.warnings(client, POD) == ["FailedMount: new", "Unhealthy: a b"]
    assert "/namespaces/shop/events?fieldSelector=type=Warning,involvedObject.uid=u1" in unquote(api.requests[0][1])


def test_a_node_is_looked_up_by_name(api):
    events.warnings(Client(api.call((200, {}))), {"kind": "Node", "metadata": {"name": "w1", "uid": "u1"}})
    assert unquote(api.requests[0][1]).endswith("involvedObject.name=w1,involvedObject.kind=Node")


def test_a_refusal_is_no_failure(api):
    assert events.warnings(Client(api.call((403, {"message": "no"}))), POD) == []


def test_a_long_message_keeps_its_cause():
    (line,) = events.lines([event("Failed", "x" * 5000 + " the cause", 1)])
    assert line.endswith("the cause") and len(line) < 500
