"""The nodes that Flannel or Calico could not serve."""

import pytest
from benchkit.surveys import Site, link
from unit.planning.sites import arguments, deployed, refusal

DUAL = {"pod_cidr": "10.244.0.0/16,fd00:10:244::/56", "service_cidr": "10.96.0.0/16,fd00:10:96::/112"}


def listening(site, port, protocol="tcp"):
    site.change_facts("w1", listeners=[{"protocol": protocol, "address": "0.0.0.0", "port": port, "program": "java"}])
    return site


def with_addresses(site, name, *links):
    ipv4 = [each for each in site.surveys[name].facts.addresses if ":" not in each["address"]]
    site.change_facts(name, addresses=[*ipv4, *links])
    return site


@pytest.mark.parametrize(("network", "port"), [("flannel", 8081), ("calico", 179), ("calico", 9099)])
def test_a_port_of_the_networks_pod_must_be_free_on_a_new_node(network, port):
    problem = refusal(listening(Site.of(network=network), port))
    assert problem.startswith(f"w1: {network.title()} needs port {port}/tcp, but java listens there.")
    listening(Site.of(network=network), port, "udp").plan()
    listening(Site.of(), port).plan()
    listening(Site.of(network=network, network_manifests=["own.yml"]), port).plan()
    listening(deployed(network=network), port).plan()


@pytest.mark.parametrize("network", ["flannel", "calico"])
def test_the_named_interface_must_be_there_but_only_site_minds_on_a_running_node(network):
    words = "would use the interface eht0, where the host has no IPv4 address. It has addresses on eth0."
    assert words in refusal(Site.of(1, 0, network=network, network_interface="eht0"))
    site = deployed(1, 0, network=network, network_interface="eth0")
    site.variables["network_interface"] = "eht0"
    assert words in refusal(site)
    site.plan("reboot", nodes="all")


def test_flannel_needs_both_families_on_one_interface():
    def apart(network):
        site = Site.of(1, 0, network=network, second_address="fd00:5::1", **DUAL)
        return with_addresses(site, "cp1", link("fd00:5::1", 64, "eth1"))

    assert "the interface eth0, where the host has no IPv6 address" in refusal(apart("flannel"))
    apart("calico").plan()


def test_calicos_range_holds_a_block():
    small = {"pod_cidr": "10.244.0.0/27", "node_prefix": 28}
    assert "smaller than one of Calico's blocks, a /26" in refusal(Site.of(1, 0, network="calico", **small))
    Site.of(1, 0, network="flannel", **small).plan()


def with_firewalld(site):
    site.change_unit("w1", "firewalld", state="active")
    return site


def test_firewalld_stops_a_new_calico_cluster_and_only_warns_a_live_one():
    words = "w1: firewalld is active, and Calico does not support it"
    assert refusal(with_firewalld(Site.of(network="calico"))).startswith(words)
    plan = with_firewalld(deployed(network="calico")).plan()
    assert [each for each in plan.warnings if each.startswith(words)]
    opened = arguments(plan, "w1", "open_ports")
    assert ("179/tcp" in opened["ports"], opened["protocols"]) == (True, ["4"])
    assert not [each for each in with_firewalld(Site.of(network="flannel")).plan().warnings if "firewalld" in each]


def test_only_calico_takes_a_pattern_of_interfaces():
    Site.of(1, 0, network="calico", network_interface="eth.*").plan()
    assert "Flannel would use the interface eth.*" in refusal(
        Site.of(1, 0, network="flannel", network_interface="eth.*")
    )


@pytest.mark.parametrize(("address", "is_warned"), [("fd00:5::2", False), ("fd00:6::2", True)])
def test_calico_is_warned_of_routers_between_ipv6_nodes(address, is_warned):
    site = with_addresses(Site.of(1, 1, network="calico", **DUAL), "cp1", link("fd00:5::1", 64))
    warnings = with_addresses(site, "w1", link(address, 64)).plan().warnings
    assert any("Calico does not tunnel IPv6" in each for each in warnings) == is_warned
