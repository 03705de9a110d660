"""What a proof's findings come to."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.kube.nodes.proof_pods import (
    has_started,
    why_closed,
    why_not_started,
)
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.findings import Finding, first_finding

POD = {"uid": "1", "addresses": ["10.244.1.2"]}
NODE = {"name": "w1", "why_unreached": "", "why_no_service": ""}


def first(canary=False, **started):
    plan = {"canary": canary, "service_address": "10.96.0.1", "dns_name": "kubernetes", "dns_is_down": False}
    started = {
        "pods": {"w1": POD, "cp1": POD},
        "problems": {},
        "skipped_nodes": {},
        "has_dns": True,
        "full": [],
        **started,
    }
    return first_finding(plan, NODE, ["cp1"], started)


def node(**conditions):
    listed = {"Ready": "True", **conditions}.items()
    return {"spec": {"unschedulable": True}, "status": {"conditions": [{"type": k, "status": v} for k, v in listed]}}


def test_a_node_passes_only_once_every_part_has():
    finding = first()
    assert Finding().verdict() == finding.verdict() == "Its proof was not finished."
    finding.looked_out = True
    assert finding.verdict() == "Its proof was not finished."
    finding.missed["cp1"] = "timed out"
    assert finding.verdict() == "A pod on it is not reached from cp1: timed out"
    finding.reached = True
    assert finding.verdict() is None


def test_broken_witnesses_prove_nothing_but_do_not_keep_a_fix_from_the_others():
    broken = {"pods": {"w1": POD}, "problems": {"cp1": "it is not Ready"}}
    assert first(**broken).verdict() == "No other node has a pod to reach it from. cp1: it is not Ready"
    assert (first(canary=True, **broken).listen, first(canary=True, **broken).problem) == (False, "")


def test_a_full_node_stays_owed_its_proof_and_is_no_canary():
    full = {"pods": {}, "skipped_nodes": {"w1": "it is full"}, "full": ["w1"]}
    assert (first(**full).stays_owed, first(**full).problem) == (True, "")
    assert "maxPods" in first(canary=True, **full).verdict()


def test_only_a_canary_can_do_without_dns():
    assert first(has_dns=False).dns_name == "kubernetes"
    assert first(canary=True, has_dns=False).skipped == [
        "that its pod resolves a name, since cluster DNS has no server yet"
    ]


@pytest.mark.parametrize("name", ["MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"])
def test_a_condition_keeps_pods_off_and_a_cordon_is_none(name):
    assert why_closed(node(**{name: "False"})) is None
    assert name in why_closed(node(**{name: "True"}))
    assert "not Ready" in why_closed(node(Ready="Unknown"))


@pytest.mark.parametrize(
    ("state", "started"),
    [
        ({"running": {}}, True),
        ({"waiting": {"reason": "ErrImagePull"}}, True),
        ({"waiting": {"reason": "CreateContainerError"}}, False),
        ({"terminated": {"exitCode": 128}}, False),
    ],
)
def test_a_pod_has_started_once_the_pause_image_runs_with_an_address(state, started):
    status = {"containerStatuses": [{"state": state}]}
    assert not has_started({"status": status})
    assert has_started({"status": {**status, "podIPs": [{"ip": "10.244.1.2"}]}}) == started


def test_a_pod_that_the_kubelet_turns_away_is_not_blamed_on_the_network():
    message = "Pod was rejected: The node had condition: [DiskPressure]. "
    evicted = {"status": {"phase": "Failed", "reason": "Evicted", "message": message}}
    assert why_not_started(evicted) == f"Its kubelet has turned a pod away: Evicted: {message.strip()}"
    assert "network plugin" in why_not_started({"status": {"phase": "Pending"}})
