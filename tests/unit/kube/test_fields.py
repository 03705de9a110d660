"""Judging a live object against its manifest. The lab does the same with a real server's managedFields."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.kube.sets import fields, habits
from ansible_collections.slipway.k8s.plugins.module_utils.kube.sets.differences import (
    differences,
    explanations,
    is_as_applied,
)

OURS = "slipway/a"


def settings(data, **holders):
    entries = [
        {
            "manager": OURS if name == "ours" else name.replace("_", "-"),
            "fieldsV1": {"f:data": {f"f:{k}": {} for k in keys}},
        }
        for name, keys in holders.items()
    ]
    metadata = {"name": "x", **({"managedFields": entries} if entries else {})}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def test_a_tool_loses_its_claim_only_on_what_has_left_the_manifest():
    live = settings({"a": "1", "b": "2"}, ours="a", kubectl_client_side_apply="ab", operator="a")
    emptied = {"metadata": {"name": "x"}}
    _, tool, operator = fields.without_stale_claims(live, emptied, OURS)
    assert (tool["fieldsV1"], operator["fieldsV1"]) == ({"f:data": {"f:b": {}}}, {"f:data": {"f:a": {}}})
    assert fields.without_stale_claims(live, settings({"a": "3"}), OURS) is None


def test_a_port_is_found_without_its_default_protocol():
    held = {"f:spec": {"f:ports": {'k:{"port":80,"protocol":"TCP"}': {".": {}, "f:port": {}}}}}
    assert not list(fields.surplus(held, {"spec": {"ports": [{"port": 80}]}}))
    assert list(fields.surplus(held, {"spec": {"ports": [{"port": 80, "protocol": "UDP"}]}}))


def test_one_port_number_with_two_protocols_is_two_items():
    held = {"f:ports": {'k:{"port":53,"protocol":"UDP"}': {".": {}, "f:protocol": {}}}}
    assert not list(fields.surplus(held, {"ports": [{"port": 53}, {"port": 53, "protocol": "UDP"}]}))
    assert list(fields.surplus(held, {"ports": [{"port": 53}]}))


def test_what_a_controller_keeps_or_a_person_added_is_named_without_its_value():
    data = {"a": "VALUE", "b": "VALUE", "c": "VALUE"}
    before = settings(data, ours="a", operator="ac", kubectl_edit="b")
    after = settings(data, operator="ac", kubectl_edit="b")
    assert fields.unwanted(before, after, settings({}), OURS) == {"operator": ["data.a"], "kubectl-edit": ["data.b"]}
    assert "VALUE" not in "".join(explanations(settings({"c": "VALUE2", "d": "VALUE"}), before, after, OURS))


@pytest.mark.parametrize(
    ("wanted", "live"),
    [
        (
            {"cpu": 0.5, "memory": "1024Mi", "disk": "1e3", "gpu": 1},
            {"cpu": "500m", "memory": "1Gi", "disk": "1k", "gpu": "1"},
        ),
        ({"hostNetwork": False, "args": [], "resources": {}, "value": "", "x": None, "delay": 0}, {}),
        ({"clusterIP": "", "nodePort": 0}, {"clusterIP": "10.0.0.1", "nodePort": 30000}),
        ({"key": "YW\nJj\n"}, {"key": "YWJj"}),
        ({"containers": [{"name": "a"}]}, {"containers": [{"name": "sidecar"}, {"name": "a", "image": "x"}]}),
    ],
)
def test_the_servers_own_spelling_and_additions_are_no_difference(wanted, live):
    assert not list(differences(wanted, live))


def test_dropped_and_altered_values_are_told_apart():
    wanted = {"replicas": 0, "containers": [{"name": "a", "image": "x", "tty": True}, {"name": "b"}]}
    live = {"replicas": 1, "containers": [{"name": "sidecar"}, {"name": "a", "image": "mirror/x"}]}
    assert dict(differences(wanted, live)) == {
        "replicas": False,
        "containers[a].image": False,
        "containers[a].tty": True,
        "containers[b]": True,
    }


@pytest.mark.parametrize(
    ("data", "same"),
    [({"a": "1"}, True), ({"a": "2"}, False), ({"a": ""}, False), ({}, False), ({"a": "1", "b": "2"}, False)],
)
def test_without_the_server_only_an_unchanged_object_passes(data, same):
    assert is_as_applied(settings(data), settings({"a": "1"}, ours="a"), OURS) is same


def pod(*variables):
    env = [{"name": name, "value": value} for name, value in variables]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "x"}, "spec": {"containers": [{"env": env}]}}


def test_the_last_of_a_variable_counts_unless_it_builds_on_the_first():
    assert habits.tidied(pod(("A", "1"), ("B", "2"), ("A", "3"))) == pod(("B", "2"), ("A", "3"))
    assert habits.tidied(pod(("A", "1"), ("A", "$(A):2"))) == pod(("A", "1"), ("A", "$(A):2"))


@pytest.mark.parametrize(("bundle", "sent"), [("Cg==", {}), ("", {}), ("Q0E=", {"caBundle": "Q0E="})])
def test_only_a_placeholder_ca_is_left_out(bundle, sent):
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    body = {**kind, "metadata": {"name": "x"}, "webhooks": [{"clientConfig": {"caBundle": bundle}}]}
    assert habits.tidied(body)["webhooks"] == [{"clientConfig": sent}]


@pytest.mark.parametrize("spec", [None, "text", [1], {"containers": [None, {"env": [1, {"name": []}]}]}])
def test_a_malformed_object_is_left_for_the_server_to_refuse(spec):
    assert habits.tidied({**pod(), "spec": spec})["spec"] == spec
