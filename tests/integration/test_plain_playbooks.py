"""The modules and the examples on their pages in someone else's playbook, on a cluster whose etcd they have made."""

import json

import pytest
from harness import authorities, backups, workloads
from harness.inspection import existing, found
from harness.lab import OUTPUT, eventually

LAB_OPTIONS = ("--control-plane", "1", "--workers", "0", "--spare", "1")
WIDGETS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "widgets.example.test"},
    "spec": {
        "group": "example.test",
        "scope": "Namespaced",
        "names": {"plural": "widgets", "kind": "Widget"},
        "versions": [
            {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        ],
    },
}


def converges(play, *arguments, **variables):
    """Check mode, the change, and both again."""
    runs = [play(*arguments, *options, **variables) for options in (["--check"], [], [], ["--check"])]
    assert runs == [True, True, False, False]


def on_api(**arguments):
    return {"kubeconfig": str(OUTPUT / "admin.conf"), **arguments}


@pytest.fixture(scope="module")
def pki(lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("etcd")
    authorities.make(folder, "ca", "keyUsage=keyCertSign,digitalSignature")
    for name in ("server", "peer", "healthcheck-client"):
        authorities.make_leaf(folder, name, "ca", lab.address("spare1"))
    (folder / "ca.key").unlink()
    return folder


def test_etcd_serves_a_cluster_that_only_connects_to_it(lab, example, pki):
    version = lab.defaults["slipway_etcd_version"]
    converges(example, "etcd", groups={"store": ["spare1"]}, etcd_version=version, certificates=str(pki))
    files = {"ca_file": "ca.crt", "cert_file": "peer.crt", "key_file": "peer.key"}
    lab.set(etcd_endpoints=lab.address("spare1"), **{f"etcd_{name}": str(pki / file) for name, file in files.items()})
    lab.play("site")
    assert lab.ready_nodes() == {"cp1"}
    assert [len(found(host, "pgrep -x etcd")) for host in ("cp1", "spare1")] == [0, 1]
    assert backups.run_timers_job(lab, "cp1").startswith("scheduled-")
    assert not lab.play("site").changed


def test_loadbalance(lab, task, example):
    addresses = {"api_servers": {"cp1": lab.address("cp1")}, "virtual_ip": "172.30.0.200"}
    converges(example, "loadbalance", groups={"balancers": ["spare1"]}, **addresses)
    through = ["--server=https://172.30.0.200:8443", "--tls-server-name=kubernetes"]
    eventually(lambda: lab.kubectl("get", "--raw=/readyz", *through) == "ok", "the virtual address answers", 20)
    converges(task, "spare1", "slipway.k8s.loadbalance", {"state": "absent"})


def test_network(lab, task, example):
    def traces():
        return existing(lab, "cp1", "/etc/cni/net.d/*"), found("cp1", "iptables-save | grep slipway")

    assert all(traces())
    converges(task, "cp1", "slipway.k8s.network", {"state": "absent"})
    assert traces() == ([], [])
    # Removal has taken the module's own key pair with it.
    identity = {"cert_file": "/etc/kubernetes/pki/mine.crt", "key_file": "/etc/kubernetes/pki/mine.key"}
    lab.ssh("cp1", "cd /etc/kubernetes/pki; cp admin.crt mine.crt; cp admin.key mine.key")
    converges(example, "network", groups={"nodes": ["cp1"]}, api_url="https://127.0.0.1:6443", **identity)
    workloads.prove_pods(lab, "cp1", "cp1")


def test_coredns_in_pods(lab, task, example):
    image = f"lab.local/coredns:{lab.defaults['slipway_coredns_version']}"
    lab.set(dns_mode="pod", coredns_image=image, images=[*lab.defaults["slipway_images"], lab.artifact("coredns.tar")])
    lab.play("site")
    assert lab.ssh("cp1", "test -e /etc/coredns || echo gone") == "gone"
    workloads.reaches(lab, "client", "server")
    converges(task, "localhost", "slipway.k8s.coredns", on_api(mode="pod", state="absent"))
    assert not lab.get("deployments,services", "--namespace=kube-system")["items"]
    converges(example, "coredns", **on_api(image=image, name_servers=["172.30.0.1"]))
    workloads.reaches(lab, "client", "server")


def test_addons_are_ordered_and_pruned_but_spare_a_namespace(lab, task, example, tmp_path):
    folder = tmp_path / "addons"
    folder.mkdir()
    widget = "apiVersion: example.test/v1\nkind: Widget\nmetadata: {name: 'w{{ 1 + 1 }}', namespace: shop}\n"
    (folder / "1-widget.yml.j2").write_text(widget)
    (folder / "2-definition.json").write_text(json.dumps(WIDGETS))
    (folder / "3-web.yml").write_text(json.dumps(workloads.deployment("web", 1)))
    converges(example, "addons", **on_api(folder=str(folder)))
    assert lab.get("widget", "w2", "--namespace=shop")
    assert lab.get("deployment", "web", "--namespace=shop")["status"]["readyReplicas"] == 1

    (folder / "3-web.yml").unlink()
    converges(example, "addons", **on_api(folder=str(folder)))
    assert not lab.get("deployments", "--namespace=shop")["items"]
    converges(task, "localhost", "slipway.k8s.addons", on_api(name="shop", state="absent"))
    assert not lab.get("widgets", "--namespace=shop")["items"]
    assert lab.get("namespace", "shop")["status"]["phase"] == "Active"


def test_etcd_leaves_its_host_as_it_was(lab, task, pki):
    converges(task, "spare1", "slipway.k8s.etcd", {"state": "absent", "delete_data": True})
    assert not found("spare1", "pgrep -x etcd") + existing(lab, "spare1", "/usr/local/bin/*", "/var/lib/etcd")
    for file in pki.iterdir():
        assert lab.ssh("spare1", f"cat /etc/pki/etcd/{file.name}") == file.read_text().strip()
