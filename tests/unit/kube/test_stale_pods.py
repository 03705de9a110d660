import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.kube.nodes.stale_pods import ROOT_CA, is_stale, next_to_go

EARLIER, PUBLISHED, LATER = (f"2026-01-01T10:00:0{second}Z" for second in range(3))
DIRECT = {"configMap": {"name": ROOT_CA}}
PROJECTED = {"projected": {"sources": [{"serviceAccountToken": {}}, DIRECT]}}


def pod(name, began=EARLIER, volume=PROJECTED, ready=True, **metadata):
    status = {"startTime": began, "conditions": [{"type": "Ready", "status": str(ready)}]}
    return {
        "metadata": {"name": name, "namespace": "shop", **metadata},
        "spec": {"volumes": [volume]},
        "status": status,
    }


@pytest.mark.parametrize(
    ("began", "volume", "stale"),
    [
        (EARLIER, PROJECTED, True),
        (EARLIER, DIRECT, True),
        (PUBLISHED, PROJECTED, True),
        (LATER, PROJECTED, False),
        (None, PROJECTED, False),
        (EARLIER, {"configMap": {"name": "settings"}}, False),
    ],
)
def test_a_pod_is_stale_if_it_may_have_read_the_ca_before_it_changed(began, volume, stale):
    assert is_stale(pod("a", began, volume), {"shop": PUBLISHED, "other": LATER}) == stale


def test_a_pod_that_does_not_serve_goes_first_even_if_none_can_be_spared():
    group = [pod("a"), pod("b", ready=False)]
    assert next_to_go(group, group, serving_at_first=2) == group[1]


def test_the_next_pod_waits_for_the_replacement_of_the_last():
    leaving, staying = pod("a", deletionTimestamp=LATER), pod("b")
    assert next_to_go([leaving, staying], [leaving, staying], 2) is None
    assert next_to_go([staying, pod("c", LATER, ready=False)], [staying], 2) is None
    assert next_to_go([staying, pod("c", LATER)], [staying], 2) == staying
