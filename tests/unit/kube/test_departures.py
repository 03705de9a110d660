import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.changes import Changes
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.client import Client
from ansible_collections.slipway.k8s.plugins.module_utils.kube.edge import autonomy
from ansible_collections.slipway.k8s.plugins.module_utils.kube.nodes.departures import delete_nodes


@pytest.mark.parametrize("name", ["", "..", "w1/status", "w1?x", 'w1"'])
def test_what_is_no_name_reaches_no_path_and_no_policy(api, name):
    with pytest.raises(SlipwayError, match="cannot be the name of a node"):
        delete_nodes(api.call((200, {}), nodes=["w1", name], drop_tokens=True))
    assert not api.requests


@pytest.mark.parametrize(
    ("served", "made"), [("validatingwebhookconfigurations", 0), ("validatingadmissionpolicies", 2)]
)
def test_a_cluster_too_old_to_spare_edge_pods_is_told_so(api, served, made):
    changes = Changes(False)
    assert len(autonomy.objects(Client(api.call((200, {"resources": [{"name": served}]}))), changes)) == made
    assert bool(changes.warnings) == (not made)
