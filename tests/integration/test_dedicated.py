"""Dedicated etcd hosts and two balancers, the operator's CA, second addresses, and a controller with only SSH."""

import time

import pytest
from harness import authorities, workloads
from harness.inspection import secrets_in
from harness.lab import eventually

pytestmark = pytest.mark.full

LAB_OPTIONS = ("--control-plane", "2", "--etcd", "3", "--loadbalancers", "2", "--spare", "1")
GROUPS = {"control_plane": ["cp1", "cp2"], "etcd": ["etcd1", "etcd2", "etcd3"], "loadbalance": ["lb1", "lb2"]}
NODES = {"cp1", "cp2", "w1", "worker-two"}
SECOND_ADDRESS = "172.30.0.210"
ONLY_SSH = """
table inet only_ssh {
    chain output {
        type filter hook output priority 0
        ct state established accept
        oifname lo accept
        tcp dport != 22 drop
    }
}
"""


def test_a_controller_with_only_ssh_deploys(lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pki")
    authorities.make(folder, "root")
    authorities.make(folder, "ca", "keyUsage=keyCertSign,digitalSignature", issuer="root")
    lab.ssh("w1", f"ip address add {SECOND_ADDRESS}/24 dev eth0")
    lab.entries["w1"].update(slipway_address=SECOND_ADDRESS, slipway_node_labels={"zone": "a"})
    lab.entries["Worker-Two"] = {**lab.entries["w2"], "slipway_node_taints": ["slow=yes:PreferNoSchedule"]}
    lab.arrange(**GROUPS, worker=["w1", "Worker-Two"])
    lab.set(ca_dir=str(folder), proxy_mode="nftables")
    lab.run("nft", "--file", "-", stdin=ONLY_SSH)
    assert not secrets_in(lab.play("site", "-vvv", "--diff").output)
    assert not lab.play("site").changed
    assert not lab.play("site", "--check", "--diff").changed
    lab.run("nft", "delete", "table", "inet", "only_ssh")

    assert lab.ready_nodes() == NODES
    workloads.prove_pods(lab, "w1", "worker-two")
    assert lab.ssh("w1", "cat /etc/kubernetes/pki/ca.crt") == (folder / "ca.crt").read_text().strip()
    assert "kube-proxy" in lab.ssh("w1", "nft list tables")
    assert lab.ssh("etcd1", "find /etc/kubernetes -name ca.key") == ""
    node = lab.get("node", "w1")
    assert (node["status"]["addresses"][0]["address"], node["metadata"]["labels"]["zone"]) == (SECOND_ADDRESS, "a")
    assert f"via {SECOND_ADDRESS}" in lab.ssh("w2", "ip route")
    assert lab.get("node", "worker-two")["spec"]["taints"][0]["key"] == "slow"


def test_the_cluster_serves_without_the_active_balancer(lab):
    shared = lab.defaults["slipway_virtual_ip"]
    (active,) = (host for host in GROUPS["loadbalance"] if f"{shared}/" in lab.ssh(host, "ip address"))
    lab.power("stop", active)
    eventually(lambda: lab.kubectl("get", "--raw=/readyz") == "ok", "the other balancer answers", 40)
    time.sleep(60)  # longer than a node may stay silent
    assert lab.ready_nodes() == NODES
    assert "NodeNotReady" not in lab.kubectl("get", "events")
    lab.power("start", active)


def test_an_etcd_host_and_a_balancer_are_exchanged_for_one_host(lab):
    groups = {**GROUPS, "worker": ["w1", "Worker-Two"]}
    with workloads.writing([f"{lab.defaults['slipway_virtual_ip']}:8443"], "exchange") as written:
        lab.arrange(**{**groups, "etcd": [*GROUPS["etcd"], "spare1"]})
        lab.play("join", nodes="spare1")
        lab.arrange(**{**groups, "etcd": [*GROUPS["etcd"], "spare1"], "loadbalance": ["lb1", "lb2", "spare1"]})
        lab.play("join", nodes="spare1")
        lab.play("delete", nodes="etcd1 lb1")
    workloads.assert_none_lost(lab, written)
    assert lab.etcd_members("spare1") == ["etcd2", "etcd3", "spare1"]
    assert lab.address("etcd1") not in lab.ssh("cp1", "pgrep -a kube-apiserver")
    lab.arrange(**{**groups, "etcd": ["etcd2", "etcd3", "spare1"], "loadbalance": ["lb2", "spare1"]})
    assert not lab.play("site").changed


def test_cleanup_needs_only_ssh(lab):
    lab.run("nft", "--file", "-", stdin=ONLY_SSH)
    lab.play("cleanup", confirm="slipway")
    assert "kube" not in lab.ssh("cp1", "dpkg --list; ls /etc /usr/local/bin")
