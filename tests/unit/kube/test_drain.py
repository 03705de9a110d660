"""Drains against scripted answers, for the moments that a real cluster does not hold still in."""

import contextlib

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.kube.nodes.drain import drain_nodes

READY = {"conditions": [{"type": "Ready", "status": "True"}]}
NODE = 200, {"metadata": {"name": "w1"}, "spec": {"unschedulable": True}, "status": READY}
NO_LEASE = 404, {}
EVICTED = 201, {}


CONTROLLER = {"apiVersion": "apps/v1", "kind": "StatefulSet", "uid": "db", "controller": True}


def pods(*uids, status=READY, owners=(CONTROLLER,)):
    metadata = {"name": "db-0", "namespace": "shop", "ownerReferences": owners}
    spec = {"nodeName": "w1", "volumes": [{"name": "cache", "emptyDir": {}}, {"name": "settings", "configMap": {}}]}
    items = [{"metadata": {**metadata, "uid": uid}, "spec": spec, "status": status} for uid in uids]
    return 200, {"metadata": {}, "items": items}


def drain(api, *answers):
    """The answers follow those that find one pod."""
    return drain_nodes(api.call(pods("a"), NODE, NO_LEASE, pods("a"), *answers, nodes=["w1"], state="present"))


def evictions(api):
    return [body["deleteOptions"]["preconditions"]["uid"] for method, _, body in api.requests if method == "POST"]


def test_a_namesake_that_comes_back_is_left_and_lost_data_is_named(api):
    result = drain(api, pods("a"), EVICTED, NODE, pods("b"), NODE)
    assert evictions(api) == ["a"]
    assert result["warnings"] == [
        "The eviction of pod shop/db-0 deletes its local data (emptyDir): cache.",
        "These came to w1 in spite of its cordon, and are left there: pod shop/db-0.",
    ]


@pytest.mark.parametrize(
    "refusal",
    [
        (403, {"message": "unable to create new content in namespace shop because it is being terminated"}),
        (429, {"message": "too many requests"}),
        (500, {"message": "etcdserver: leader changed"}),
    ],
)
def test_a_passing_refusal_is_retried(api, refusal):
    result = drain(api, pods("a"), refusal, NODE, pods("a"), (503, {}), EVICTED, NODE, pods(), NODE)
    assert result["changes"] == ["evict pod shop/db-0"]


def test_a_lack_of_rights_is_final(api):
    with pytest.raises(SlipwayError, match="cannot create resource"):
        drain(api, pods("a"), (403, {"message": "User x cannot create resource pods/eviction"}), NODE)
    assert evictions(api) == ["a"]


def test_a_drain_that_fails_still_names_what_was_lost(api):
    with pytest.raises(SlipwayError, match=r"(?s)credentials.*local data \(emptyDir\): cache"):
        drain(api, pods("a"), EVICTED, (401, {}), NODE)


def test_check_mode_names_the_data_and_the_way_past_a_budget_that_guards_a_broken_pod(api):
    budget = 429, {"message": "Cannot evict pod as it would violate the pod's disruption budget."}
    broken = pods("a", status={})
    call = api.call(broken, NODE, broken, broken, budget, NODE, nodes=["w1"], state="present", check_mode=True)
    waiting, loss = drain_nodes(call)["warnings"]
    assert "unhealthyPodEvictionPolicy" in waiting
    assert "would delete its local data (emptyDir): cache" in loss


@pytest.mark.parametrize("name", ["", "..", "w1/status", "w1?x"])
def test_what_is_no_name_reaches_no_path(api, name):
    with pytest.raises(SlipwayError, match="cannot be the name of a node"):
        drain_nodes(api.call(NODE, nodes=["w1", name], state="present"))
    assert not api.requests


def test_a_refused_cordon_is_a_message(api):
    with pytest.raises(SlipwayError, match=r"(?s)cannot get resource.*may still be cordoned"):
        drain_nodes(api.call((403, {"message": "User x cannot get resource nodes"}), nodes=["w1"], state="present"))


def test_a_pod_without_a_controller_is_named_before_the_cordon(api):
    with pytest.raises(SlipwayError, match="No controller would bring these pods back: shop/db-0 on w1"):
        drain_nodes(api.call(pods("a", owners=()), NODE, nodes=["w1"], state="present"))
    assert {method for method, _path, _body in api.requests} == {"GET"}


@pytest.mark.parametrize("force", [False, True])
def test_one_that_comes_just_before_the_cordon_goes_only_by_force(api, force):
    bare = pods("a", owners=())
    rest = (bare, EVICTED, NODE, pods(), NODE) if force else (NODE,)
    with contextlib.nullcontext() if force else pytest.raises(SlipwayError, match="shop/db-0"):
        drain_nodes(api.call(pods(), NODE, bare, *rest, nodes=["w1"], state="present", force=force))
    assert evictions(api) == ["a"] * force


def test_a_failed_drain_leaves_a_half_patched_node_cordoned(api):
    with pytest.raises(SlipwayError, match="shop/db-0"):
        drain_nodes(api.call(pods("a", owners=()), nodes=["w1"], state="present", is_touched=True))
    assert len(api.requests) == 1


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_cordon_that_was_set_after_our_mark_stays(api, is_ours):
    mark, cordon = (
        {"f:metadata": {"f:annotations": {"f:slipway.k8s/cordoned": {}}}},
        {"f:spec": {"f:unschedulable": {}}},
    )
    fields = [{"fieldsV1": each} for each in ([{**mark, **cordon}] if is_ours else [mark, cordon])]
    metadata = {"annotations": {"slipway.k8s/cordoned": "true"}, "resourceVersion": "1", "managedFields": fields}
    drain_nodes(api.call((200, {**NODE[1], "metadata": metadata}), NODE, nodes=["w1"], state="absent"))
    _method, _path, patch = api.requests[-1]
    assert ("spec" in patch, patch["metadata"]["annotations"]) == (is_ours, {"slipway.k8s/cordoned": None})
