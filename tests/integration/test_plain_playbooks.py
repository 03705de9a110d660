"""The modules in someone else's playbook, on a cluster whose etcd they have made."""

import json

import pytest
from harness import authorities, backups, workloads
from harness.inspection import portrait
from harness.lab import OUTPUT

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


def converges(task, host, module, arguments):
    """Check mode, the change, and both again."""
    runs = [task(host, f"slipway.k8s.{module}", arguments, *options) for options in (["--check"], [], [], ["--check"])]
    assert runs == [True, True, False, False]


def on_api(**arguments):
    return {"kubeconfig": str(OUTPUT / "admin.conf"), **arguments}


@pytest.fixture(scope="module")
def pki(lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("etcd")
    authorities.make(folder, "ca", "keyUsage=keyCertSign,digitalSignature")
    for name in ("server", "peer", "healthcheck-client"):
        authorities.make_leaf(folder, name, "ca", lab.address("spare1"))
    for file in folder.iterdir():
        lab.ssh("spare1", f"mkdir -p /srv/pki; cat > /srv/pki/{file.name}", stdin=file.read_text())
    return folder


@pytest.fixture(scope="module")
def bare(lab, pki):
    return portrait(lab, "spare1")


def test_etcd_serves_a_cluster_that_only_connects_to_it(lab, task, pki, bare):
    assert task("spare1", "slipway.k8s.binaries", {"releases": {"etcd": lab.defaults["slipway_etcd_version"]}})
    member = {"name": "one", "members": {"one": lab.address("spare1")}, "pki_dir": "/srv/pki"}
    converges(task, "spare1", "etcd", member)
    files = {"ca_file": "ca.crt", "cert_file": "peer.crt", "key_file": "peer.key"}
    lab.set(etcd_endpoints=lab.address("spare1"), **{f"etcd_{name}": str(pki / file) for name, file in files.items()})
    lab.play("site")
    assert lab.ready_nodes() == {"cp1"}
    assert lab.ssh("cp1", "pgrep -x etcd", check=False) == ""
    assert backups.run_timers_job(lab, "cp1").startswith("scheduled-")
    assert not lab.play("site").changed


def test_loadbalance(lab, task):
    converges(task, "spare1", "loadbalance", {"backends": {"cp1": lab.address("cp1")}})
    through = [f"--server=https://{lab.address('spare1')}:8443", "--tls-server-name=kubernetes"]
    assert lab.kubectl("get", "--raw=/readyz", *through) == "ok"
    converges(task, "spare1", "loadbalance", {"state": "absent"})


def test_network(lab, task):
    converges(task, "cp1", "network", {"state": "absent"})
    assert lab.ssh("cp1", "ls /etc/cni/net.d; iptables-save | grep slipway", check=False) == ""
    # Removal has taken the module's own key pair with it.
    identity = {"cert_file": "/etc/kubernetes/pki/mine.crt", "key_file": "/etc/kubernetes/pki/mine.key"}
    lab.ssh("cp1", "cd /etc/kubernetes/pki; cp admin.crt mine.crt; cp admin.key mine.key")
    node = {"node_name": "cp1", "address": lab.address("cp1"), "endpoint": "https://127.0.0.1:6443"}
    converges(task, "cp1", "network", {**node, **identity})
    workloads.prove_pods(lab, "cp1", "cp1")


def test_coredns_in_pods(lab, task):
    image = f"lab.local/coredns:{lab.defaults['slipway_coredns_version']}"
    lab.set(dns_mode="pod", coredns_image=image, images=[*lab.defaults["slipway_images"], lab.artifact("coredns.tar")])
    lab.play("site")
    assert lab.ssh("cp1", "test -e /etc/coredns || echo gone") == "gone"
    workloads.reaches(lab, "client", "server")
    converges(task, "localhost", "coredns", on_api(mode="pod", state="absent"))
    assert not lab.get("deployments,services", "--namespace=kube-system")["items"]
    converges(task, "localhost", "coredns", on_api(mode="pod", image=image, replicas=1))
    workloads.reaches(lab, "client", "server")


def test_addons_are_ordered_and_pruned_but_spare_a_namespace(lab, task, tmp_path):
    folder = tmp_path / "addons"
    folder.mkdir()
    widget = "apiVersion: example.test/v1\nkind: Widget\nmetadata: {name: 'w{{ 1 + 1 }}', namespace: shop}\n"
    (folder / "1-widget.yml.j2").write_text(widget)
    (folder / "2-definition.json").write_text(json.dumps(WIDGETS))
    (folder / "3-namespace.yml").write_text("apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n")
    web = {"definition": workloads.deployment("web", 1), "namespace": "shop"}
    converges(task, "localhost", "addons", on_api(name="mine", manifests=[str(folder), web]))
    assert lab.get("widget", "w2", "--namespace=shop")
    assert lab.get("deployment", "web", "--namespace=shop")["status"]["readyReplicas"] == 1

    converges(task, "localhost", "addons", on_api(name="mine", manifests=[str(folder)]))
    assert not lab.get("deployments", "--namespace=shop")["items"]
    converges(task, "localhost", "addons", on_api(name="mine", state="absent"))
    assert not lab.get("widgets", "--namespace=shop")["items"]
    assert lab.get("namespace", "shop")["status"]["phase"] == "Active"


def test_etcd_leaves_its_host_as_it_was(lab, task, bare):
    converges(task, "spare1", "etcd", {"state": "absent", "delete_data": True})
    assert lab.ssh("spare1", "pgrep -x etcd; ls /usr/local/bin /var/lib/etcd", check=False) == "/usr/local/bin:"
    assert {line for line in bare - portrait(lab, "spare1") if "/srv/pki" in line} == set()
