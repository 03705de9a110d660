"""Kubespray's own sample inventory, changed as an operator would: refused as it is, then imported and deployed."""

import ipaddress

import pytest
import yaml
from harness import workloads
from harness.inventories import kubespray_sample, write
from harness.lab import eventually

LAB_OPTIONS = ["--control-plane", "1", "--workers", "1"]
pytestmark = pytest.mark.full

PODS, SERVICES, DOMAIN, INNER = "10.50.0.0/16", "10.60.0.0/20", "shop.internal", "172.30.0.201"


@pytest.fixture(scope="module")
def theirs(tmp_path_factory, request):
    changes = {"kube_pods_subnet": PODS, "kube_service_addresses": SERVICES, "cluster_name": DOMAIN}
    folder = kubespray_sample(tmp_path_factory.mktemp("kubespray") / "shop", kube_network_node_prefix=25, **changes)
    lab = request.getfixturevalue("lab")
    hosts = (folder / "inventory.ini").read_text()
    hosts = hosts.replace("[kube_control_plane]\n", f"[kube_control_plane]\ncp1 ansible_host={lab.address('cp1')}\n")
    hosts = hosts.replace("[kube_node]\n", f"[kube_node]\nw1 ansible_host={lab.address('w1')} ip={INNER}\n")
    lab.ssh("w1", f"ip address add {INNER}/24 dev $(ip -o route show default | cut -d' ' -f5)")
    # The lab has no images of Calico, no IPVS, and its own sources of programs.
    own = {
        **lab.inventory["all"]["vars"],
        **lab.defaults,
        "slipway_network": "bridge",
        "slipway_proxy_mode": "iptables",
        "slipway_images": [*lab.defaults["slipway_images"], lab.artifact("coredns.tar")],
        "slipway_coredns_image": f"lab.local/coredns:{lab.defaults['slipway_coredns_version']}",
    }
    contents = {
        "inventory.ini": hosts,
        "group_vars/all/lab.yml": yaml.safe_dump(own),
        "group_vars/kube_node.yml": "node_labels: {rack: r7, site: '{{ cluster_name }}'}",
    }
    return write(folder, contents)


def test_as_it_is_it_deploys_nothing(theirs, lab):
    named = [
        "ip",
        "kube_pods_subnet",
        "kube_service_addresses",
        "kube_network_node_prefix",
        "dns_domain",
        "node_labels",
    ]
    lab.fail(
        "site", "--inventory", str(theirs / "inventory.ini"), saying=[f"Kubespray's {name} asks" for name in named]
    )
    assert [lab.ssh(host, "ls /var/lib/slipway /etc/kubernetes", check=False) for host in ("cp1", "w1")] == ["", ""]


def test_imported_it_deploys_the_cluster_that_it_describes(theirs, lab):
    ours = theirs.with_name("ours")
    lab.play("import_inventory", foreign_inventory=str(theirs), output_dir=str(ours))
    assert "Kubespray's" not in lab.play("site", "--inventory", str(ours / "hosts.yml")).text
    assert lab.ready_nodes() == {"cp1", "w1"}
    server, worker = (lab.get("node", name) for name in ("cp1", "w1"))
    assert {"rack": "r7", "site": DOMAIN}.items() <= worker["metadata"]["labels"].items()
    assert "rack" not in server["metadata"]["labels"]
    assert {"type": "InternalIP", "address": INNER} in worker["status"]["addresses"]
    assert {node["spec"]["podCIDR"] for node in (server, worker)} == {"10.50.0.0/25", "10.50.0.128/25"}
    assert lab.get("servicecidr", "kubernetes")["spec"]["cidrs"] == [SERVICES]
    workloads.start_pod(lab, "client", "cp1")
    workloads.start_pod(lab, "server", "w1")
    assert ipaddress.ip_address(lab.get("pod", "server")["status"]["podIP"]) in ipaddress.ip_network(PODS)
    assert "nameserver 10.60.0.3" in lab.kubectl("exec", "client", "--", "cat", "/etc/resolv.conf")
    request = f"printf 'GET / HTTP/1.0\\r\\n\\r\\n' | nc -w 3 server.default.svc.{DOMAIN} 80"
    eventually(lambda: "server" in lab.kubectl("exec", "client", "--", "sh", "-c", request), "the Service answers", 60)


def test_on_the_running_cluster_a_disagreement_is_a_warning(theirs, lab):
    more = '{"kube_network_plugin": "calico", "node_taints": ["a=b:NoSchedule"]}'
    run = lab.play("site", "--inventory", str(theirs.with_name("ours") / "hosts.yml"), "--extra-vars", more)
    assert "Kubespray's node_taints asks" in run.text
    assert "kube_network_plugin" not in run.text
    assert not run.changed
