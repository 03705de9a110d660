"""slipway_proxy_mode: ipvs."""

import json

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.components import worker
from ansible_collections.slipway.k8s.plugins.module_utils.host.inspection import facts
from benchkit.surveys import Site
from unit.planning.sites import EVERYONE, arguments, deployed, having, on_controller, refusal, restarts

STRICT = {"ipvs": {"strictARP": True}}


def proxy_of(plan, host="w1"):
    fields = {name: value for name, value in arguments(plan, host, "worker").items() if name != "kept"}
    return worker.components(worker.Spec(**fields))[-1]


@pytest.mark.parametrize("variables", [{"proxy_mode": "ipvs"}, {"kube_proxy_config": {"mode": "ipvs"}}])
def test_a_node_gets_the_mode_and_ipset(variables):
    plan = Site.of(**variables).plan()
    assert json.loads(proxy_of(plan).files[1].content)["mode"] == "ipvs"
    assert "ipset" in arguments(plan, "w1", "preparation")["packages"]
    assert "ipset" not in arguments(Site.of().plan(), "w1", "preparation")["packages"]


def test_a_bundle_has_ipset():
    plan = Site.of(proxy_mode="ipvs", network_policy=False).plan("bundle")
    assert any(
        "ipset" in work.arguments.get("packages", ()) for own in plan.host_steps.values() for work in own.values()
    )


def test_a_kernel_without_it_is_refused_only_in_this_mode():
    site = Site.of()
    site.change_facts("w1", lacking_modules={"names": ["ip_vs"], "package": "", "obstacle": ""})
    assert having(site.plan(), "worker") == EVERYONE
    assert refusal(site, proxy_mode="ipvs").endswith("Or choose another slipway_proxy_mode than ipvs.")


def test_the_mode_outlasts_its_variable():
    plan = deployed(proxy_mode="ipvs").plan(proxy_mode=None)
    assert not plan.host_steps
    assert any("slipway_proxy_mode is not set, so it stays" in each for each in plan.warnings)


@pytest.mark.parametrize(
    ("old", "new", "sign"),
    [("ipvs", "iptables", "kube-ipvs0"), ("ipvs", "nftables", "kube-ipvs0"), ("iptables", "ipvs", "KUBE-NODEPORTS")],
)
def test_a_change_that_kube_proxy_does_not_clear_up_after_comes_with_its_cleanup(old, new, sign):
    plan = deployed(proxy_mode=old).plan(proxy_mode=new)
    assert all("kube-proxy" in restarts(plan)[host] for host in EVERYONE)
    ((*_shell, script, program),) = (each for each in proxy_of(plan).unit.before_start if "--cleanup" in str(each))
    assert sign in script
    assert "--cleanup" in script
    assert program.endswith("/kube-proxy")


def test_sysctls_that_kube_proxy_would_undo_are_refused():
    site = Site.of(proxy_mode="ipvs")
    assert "a node needs 1" in refusal(site, sysctls={"net.ipv4.vs.conntrack": 0})
    arp = {"net.ipv4.conf.all.arp_ignore": 0}
    assert having(site.plan(sysctls=arp), "kernel") == EVERYONE
    assert "a node needs 1" in refusal(site, sysctls=arp, kube_proxy_config=STRICT)


def test_packets_for_services_meet_the_rules_for_the_host_itself():
    site = Site.of(network_policy=False)
    lines = [":INPUT ACCEPT", "-A INPUT -s 10.244.0.0/16 -j DROP"]
    site.change_facts("w1", packet_filters={"iptables": {"iptables-nft": lines}})
    assert having(site.plan(), "worker") == EVERYONE
    assert "port 443/tcp of the Service at 10.96.0.1" in refusal(site, proxy_mode="ipvs")


def test_a_pool_needs_strict_arp():
    site = on_controller(Site.of(proxy_mode="ipvs"), pools={"metallb": ["198.18.7.0/28"]})
    assert any("strictARP" in each for each in site.plan().warnings)
    assert not any("strictARP" in each for each in site.plan(kube_proxy_config=STRICT).warnings)


def test_a_survey_does_not_grow_with_the_services():
    def interface(name, *addresses):
        return {
            "ifname": name,
            "addr_info": [{"local": each, "prefixlen": 32, "scope": "global"} for each in addresses],
        }

    links = [interface("eth0", "192.0.2.1", "192.0.2.2"), interface("kube-ipvs0", "10.96.0.1", "10.96.0.9", "fd00::1")]
    assert {each["address"] for each in facts.addresses_in(links)} == {"192.0.2.1", "192.0.2.2", "10.96.0.1", "fd00::1"}
