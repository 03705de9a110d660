"""The real Flannel on a dual stack, with either family first, and with IPv6 alone."""

import pytest
from harness import flannel, workloads

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "1", "--ip-family", "dual")
INSTALL = "apt-get -qq update; DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends"
PODS = {4: "10.77.0.0/16", 6: "fd00:77::/56"}
SERVICES = {4: "10.96.0.0/16", 6: "fd00:10:96::/112"}


@pytest.fixture(scope="module")
def before(lab, tmp_path_factory):
    flannel.supply(lab, tmp_path_factory.mktemp("flannel"))
    lab.ssh("w1", f"{INSTALL} iptables nftables")
    return {host: flannel.traces(lab, host) for host in ("cp1", "w1")}


@pytest.mark.parametrize(
    ("families", "settings"),
    [((6, 4), {}), ((4, 6), {"proxy_mode": "nftables"}), ((6,), {"network_interface": "eth0"})],
    ids=["ipv6_first", "ipv4_first", "ipv6_alone"],
)
def test_pods_talk_in_each_family_and_cleanup_leaves_nothing(lab, before, families, settings):
    lab.set(pod_cidr=",".join(map(PODS.get, families)), service_cidr=",".join(map(SERVICES.get, families)))
    try:
        lab.play("site", **settings)
        workloads.prove_pods(lab, "cp1", "w1")
        assert tuple(6 if ":" in each else 4 for each in flannel.addresses(lab, "server")) == families
        flannel.assert_tunnelled(lab, "cp1", "client")
        lab.kubectl("patch", "service", "server", "--patch", '{"spec": {"ipFamilyPolicy": "PreferDualStack"}}')
        service_addresses = lab.get("service", "server")["spec"]["clusterIPs"]
        assert len(service_addresses) == len(families)
        for address in service_addresses:
            flannel.answers(lab, "client", address, 80)
        assert not lab.play("site", **settings).changed
    finally:
        lab.play("cleanup", confirm="slipway")
    flannel.assert_no_trace(lab, before)
