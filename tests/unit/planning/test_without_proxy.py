"""slipway_proxy_mode: none."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from benchkit.surveys import Site
from unit.planning.sites import EVERYONE, SERVERS, arguments, deployed, having, refusal, refusals

WITHOUT = {"network": "custom", "proxy_mode": "none"}


def leaves(plan, host):
    return {leaf["name"]: leaf for leaf in arguments(plan, host, "credentials")["leaves"]}


def test_a_node_gets_no_kube_proxy_and_its_guard_a_certificate_that_can_be_revoked():
    site = Site.of(**WITHOUT)
    plan = site.plan()
    assert [each.split()[1] for each in plan.host_steps["w1"]["worker"].reasons] == ["kubelet", "node-guard"]
    assert layout.binary("kube-proxy") not in arguments(plan, "w1", "binaries")["programs"]
    assert list(leaves(plan, "w1")) == ["node-guard"]
    assert leaves(plan, "w1")["node-guard"]["groups"] == ("slipway:node:w1",)
    again = site.apply(plan).plan()
    assert not again.host_steps
    assert len(again.cluster_steps["cluster_access"].arguments["nodes"]["w1"]["certificates"]) == 2


@pytest.mark.parametrize("network", ["bridge", "flannel", "calico"])
def test_the_networks_that_rely_on_kube_proxy_are_refused(network):
    assert f"the network {network} needs kube-proxy" in refusal(Site.of(network=network, proxy_mode="none"))


def test_an_edge_node_is_refused():
    site = Site.of(**WITHOUT).add("e1", "worker", "yurt_edge")
    assert any(each.startswith("e1: an edge node needs kube-proxy") for each in refusals(site))


def test_kube_proxy_is_not_taken_from_a_cluster():
    assert "cannot change to none" in refusal(deployed(network="custom"), proxy_mode="none")


def test_kube_proxy_comes_only_when_it_is_asked_for():
    site = deployed(**WITHOUT)
    del site.variables["proxy_mode"]
    assert "slipway_proxy_mode is not set" in refusal(site)
    assert "slipway_proxy_mode is not set" in refusal(site.copy().add("w3", "worker"), "join", nodes="w3")
    assert having(site.plan(proxy_mode="nftables"), "worker") == EVERYONE
    assert not site.run(proxy_mode="iptables").plan().host_steps


def test_metrics_are_exposed_without_those_of_kube_proxy():
    plan = deployed(**WITHOUT).plan(expose_metrics=True)
    assert having(plan, "metrics") == SERVERS
    assert "kube-proxy" not in arguments(plan, "cp1", "metrics")["programs"]
    assert "metrics-guard" in leaves(plan, "cp1")
    assert not plan.cluster_steps["metrics_services"].arguments["has_proxy"]


def test_the_sysctls_that_kube_proxy_would_set_are_the_operators():
    sysctls = {"net.netfilter.nf_conntrack_tcp_timeout_established": "600", "net.ipv4.conf.all.route_localnet": "0"}
    assert having(Site.of(**WITHOUT, sysctls=sysctls).plan(), "kernel") == EVERYONE


@pytest.mark.parametrize(("network", "address"), [("custom", "10.96.0.10"), ("none", "")])
def test_the_dns_service_is_verified_unless_nothing_serves_it_yet(network, address):
    plan = Site.of(network=network, proxy_mode="none").plan()
    assert plan.cluster_steps["verify"].arguments["dns_address"] == address
