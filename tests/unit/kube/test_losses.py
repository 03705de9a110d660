"""What a run's evictions would lose is named before it begins."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.kube.nodes.losses import PROOF_LABEL, ROOT_CA
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.evictions import judge

DISCOVERY = {
    "/apis/db.example": {"versions": [{"groupVersion": "db.example/v2"}]},
    "/apis/db.example/v2": {"resources": [{"name": "clusters", "kind": "Cluster"}]},
}


def pod(name, node="w1", phase="Running", volumes=(), **metadata):
    return {
        "metadata": {"name": name, "namespace": "shop", **metadata},
        "spec": {"nodeName": node, "volumes": volumes},
        "status": {"phase": phase, "startTime": "then"},
    }


def owned(version, kind, controller=True):
    return {"ownerReferences": [{"apiVersion": version, "kind": kind, "uid": kind, "controller": controller}]}


def warnings(*pods, nodes=("w1", "w2"), with_ca=False, force=False):
    """Each pod is on a page of its own."""

    def read(path):
        if not path.startswith("/api/v1/pods"):
            return DISCOVERY.get(path)
        page = int(path.partition("continue=")[2] or 0)
        return {"items": [pods[page]], "metadata": {"continue": str(page + 1)} if pods[page + 1 :] else {}}

    return judge({"nodes": nodes, "with_ca": with_ca, "force": force}, read)["warnings"]


@pytest.mark.parametrize(
    "metadata",
    [
        {},
        {"labels": {PROOF_LABEL: "x"}},
        owned("v1", "ConfigMap", controller=False),
        owned("gone.example/v1", "Cluster"),
        owned("db.example/v2", "Gone"),
    ],
)
def test_pods_that_nothing_brings_back_are_named_on_every_node(metadata):
    pods = pod("a", **metadata), pod("b", "w3"), pod("c", "w2", "Pending")
    with pytest.raises(SlipwayError, match=r"slipway_drain_force.*\n- w1: shop/a\n- w2: shop/c$"):
        warnings(*pods)
    assert warnings(*pods, force=True) == []


@pytest.mark.parametrize(
    "spared",
    [
        pod("a", phase="Succeeded"),
        pod("a", phase="Failed"),
        pod("a", deletionTimestamp="now"),
        pod("a", annotations={"kubernetes.io/config.mirror": "x"}),
        pod("a", namespace="kube-system", labels={PROOF_LABEL: "x"}),
        pod("a", **owned("apps/v1", "ReplicaSet")),
        pod("a", **owned("db.example/v1", "Cluster")),
    ],
)
def test_these_are_no_loss(spared):
    assert warnings(spared) == []


def test_a_rotation_counts_only_pods_that_have_the_ca():
    assert warnings(pod("a"), nodes=[], with_ca=True) == []
    with pytest.raises(SlipwayError, match="w3: shop/b"):
        warnings(pod("b", "w3", volumes=[{"configMap": {"name": ROOT_CA}}]), nodes=[], with_ca=True)


def test_local_data_is_named_for_the_nodes_that_are_drained():
    pods = [pod("a", node, volumes=[{"name": "cache", "emptyDir": {}}]) for node in ("w1", "w3")]
    assert warnings(*pods, force=True) == ["w1: its drain deletes these pods' emptyDir volumes: shop/a: cache"]
