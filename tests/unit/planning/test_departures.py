import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.agents.revocations import fingerprint
from unit.planning.sites import deployed, on_controller, refusal


def test_a_run_vouches_for_the_certificates_of_the_hosts_that_it_is_for():
    site = deployed()
    arguments = site.plan("join", nodes="w2").cluster_steps["cluster_access"].arguments
    held = site.surveys["w2"].certificates
    paths = (layout.KUBELET_CLIENT_CERTIFICATE, *map(layout.certificate, ("kube-proxy", "kube-router", "routes")))
    assert (list(arguments["nodes"]), arguments["readmit"]) == (["w2"], True)
    assert set(arguments["nodes"]["w2"]["certificates"]) == {fingerprint(held[path]) for path in paths}


def test_a_rotation_puts_the_certificates_that_it_signs_on_record():
    plan = on_controller(deployed(), stage="trust").plan("rotate_ca", confirm="slipway")
    assert "w2" in plan.cluster_steps["cluster_access"].arguments["nodes"]


def test_a_deletion_that_renews_certificates_brings_no_deleted_node_back():
    site = deployed()
    site.change("w1", certificates={})
    assert not site.plan("delete", nodes="cp3").cluster_steps["cluster_access"].arguments["readmit"]


@pytest.mark.parametrize(("host", "way"), [("cp3", "run `rotate_ca`"), ("w2", "The cluster refuses them")])
def test_what_a_dead_host_keeps_is_said_with_the_way_to_end_it(host, way):
    site = deployed()
    site.unreachable.add(host)
    assert any(way in line for line in site.plan("delete", nodes=host).advice)


def test_the_host_through_which_all_nodes_reach_the_api_is_not_deleted():
    site = deployed(api_endpoint=deployed().address("cp1"))
    assert "slipway_api_endpoint is its address" in refusal(site, "delete", nodes="cp1")
    assert site.plan("delete", nodes="cp2").leaving
