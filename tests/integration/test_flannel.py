"""The life of a cluster whose pods talk over the real Flannel."""

import pytest
from harness import flannel, workloads
from harness.lab import eventually

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "1", "--spare", "1")
INSTALL = "apt-get -qq update; DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends"
# As on a host with Docker. The tools also stay after a cleanup, and so can show what is left.
USED = f"{INSTALL} iptables nftables; iptables -P FORWARD DROP; iptables -A INPUT -p tcp --dport 23 -j DROP"
OWN = "ip link add docker0 type bridge; ip route add blackhole 192.0.2.0/24"


@pytest.fixture(scope="module", autouse=True)
def before(lab, tmp_path_factory):
    flannel.supply(lab, tmp_path_factory.mktemp("flannel"))
    lab.ssh("cp1", f"{USED}; {OWN}")
    lab.ssh("spare1", f"{INSTALL} firewalld iptables nftables; systemctl start firewalld")
    return {host: flannel.traces(lab, host) for host in ("cp1", "w1", "spare1")}


def test_a_host_that_flannel_cannot_serve_is_refused(lab, before):
    lab.ssh("w1", "systemd-run --collect --unit web python3 -m http.server 8081 --directory /srv")
    eventually(lambda: lab.ssh("w1", "ss -Hltn sport 8081"), "the port is taken")
    problems = ["w1: Flannel needs port 8081/tcp, but python3", "cp1: Flannel would use the interface eht0"]
    lab.fail("site", saying=problems, network_interface="eht0")
    lab.ssh("w1", "systemctl stop web")
    flannel.assert_no_trace(lab, before)


def test_pods_reach_each_other_services_and_dns(lab):
    lab.play("site")
    workloads.prove_pods(lab, "cp1", "w1")
    flannel.assert_tunnelled(lab, "cp1", "client")
    flannel.answers(lab, "server", flannel.addresses(lab, "client")[0], 8080, "client")
    workloads.reaches(lab, "server", "server")


def test_a_host_port_leads_to_its_pod(lab):
    spec = workloads.pod_spec(nodeName="cp1")
    spec["containers"][0]["ports"] = [{"containerPort": 8080, "hostPort": 8888}]
    workloads.apply(lab, {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "mapped"}, "spec": spec})
    flannel.answers(lab, "server", lab.address("cp1"), 8888, "mapped")


def test_a_second_run_changes_nothing(lab):
    assert not lab.play("site").changed


def test_a_node_with_firewalld_joins(lab):
    lab.arrange(control_plane=["cp1"], worker=["w1", "spare1"])
    lab.play("join", nodes="spare1")
    workloads.start_pod(lab, "newcomer", "spare1")
    flannel.assert_tunnelled(lab, "spare1", "newcomer")
    workloads.reaches(lab, "server", "newcomer")


def test_a_rebooted_node_carries_packets_with_no_run(lab):
    lab.power("reboot", "w1")
    restarts = "--output=jsonpath={.status.containerStatuses[?(@.ready==true)].restartCount}"
    eventually(lambda: lab.kubectl("get", "pod", "server", restarts) not in ("", "0"), "the pod runs again", 180)
    flannel.assert_tunnelled(lab, "cp1", "client")


def test_a_deleted_node_keeps_nothing(lab, before):
    lab.play("delete", nodes="spare1", drain_force=True)
    lab.arrange(control_plane=["cp1"], worker=["w1"])
    flannel.assert_no_trace(lab, {"spare1": before["spare1"]})


def test_cleanup_leaves_no_interface_rule_or_file(lab, before):
    lab.play("cleanup", confirm="slipway")
    flannel.assert_no_trace(lab, before)
