"""Cluster DNS is the cluster's alone: after a boot, after a flush, from a second link, and in pods."""

import pytest
from harness import ports, workloads
from harness.lab import eventually

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "1", "--loadbalancers", "1", "--ip-family", "dual")
SECOND = "172.30.0.224"


@pytest.fixture(scope="module", autouse=True)
def cluster(lab):
    # What the worker sends to the server leaves from an address that its Node does not list.
    lab.ssh("w1", f"ip address add {SECOND}/24 dev eth0; ip route add {lab.address('cp1')} dev eth0 src {SECOND}")
    lab.play("site")
    workloads.start_pod(lab, "asker", "w1")


def test_the_hosts_keep_to_the_list(lab):
    ports.assert_as_listed(lab, "cp1", "w1", "lb1")
    ports.assert_dns_is_the_clusters(lab, "cp1", "w1", "asker")
    assert SECOND in lab.ssh("cp1", "nft list chain inet slipway-dns cluster")


def test_a_boot_without_the_api_and_then_a_flush_change_nothing(lab):
    lab.ssh("cp1", "systemctl disable kube-apiserver")
    lab.power("reboot", "cp1")
    requests = ports.dns_requests(lab.address("cp1"))
    eventually(lambda: all(ports.ask(lab, "w1", *requests)), "the worker gets answers")
    assert not any(ports.ask(lab, None, *requests))
    lab.ssh("cp1", "systemctl kill slipway-dns-guard --signal STOP; nft flush ruleset")
    assert all(ports.ask(lab, "w1", *requests))
    assert not any(ports.ask(lab, None, *requests))
    lab.ssh("cp1", "systemctl kill slipway-dns-guard --signal CONT; systemctl enable --now kube-apiserver")
    lab.ssh("cp1", "systemctl restart kube-proxy slipway-routes 'kube-router*'")


def test_coredns_in_pods_answers_no_neighbour_either(lab):
    image = f"lab.local/coredns:{lab.defaults['slipway_coredns_version']}"
    lab.set(dns_mode="pod", coredns_image=image, images=[*lab.defaults["slipway_images"], lab.artifact("coredns.tar")])
    lab.play("site")
    assert "slipway-dns" not in lab.ssh("cp1", "nft list tables")
    for pod in lab.get("pods", "--namespace=kube-system", "--selector=k8s-app=kube-dns")["items"]:
        address, node = pod["status"]["podIP"], pod["spec"]["nodeName"]
        requests = [*ports.dns_requests(address, 5353), *ports.dns_requests(ports.DNS_SERVICE, 53)]
        for host, prefix in (("cp1", ""), ("w1", ""), ("w1", ports.in_pod(lab, "asker"))):
            eventually(lambda: all(ports.ask(lab, host, *requests, prefix=prefix)), f"{host} gets answers", 60)  # noqa: B023
        with ports.routed(lab, node, address, ports.DNS_SERVICE):
            assert not any(ports.ask(lab, None, *requests))
            # The route itself works: other pods are as open to a neighbour as the network makes them.
            other = lab.get("pod", "asker")["status"]["podIP"]
            with ports.routed(lab, "w1", other):
                assert ports.ask(lab, None, {"address": other, "port": 8080})[0].startswith("200")
