"""The operator's zones and names reach pods in every mode, and a real Prometheus scrapes what docs/metrics.md says."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml
from harness import hubs, mirrors, naming, ports, rpms, workloads
from harness.lab import FOLDER, eventually, restarted
from harness.manual import block_of
from labkit import debian, images

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--etcd", "1", "--workers", "1", "--spare", "1")
GROUPS = {"control_plane": ["cp1"], "etcd": ["etcd1"], "worker": ["w1"]}
HOSTS = ("cp1", "etcd1", "w1")
PROMETHEUS = "lab.local/prometheus:1"
PORTS = {"etcd1": [2381], "cp1": [10249, 10257, 10259], "w1": [10249]}
OWN_NAMES = {
    "www.corp.example": "192.0.2.1",
    "git.corp.example": "192.0.2.7",
    "shop.apps.example": "192.0.2.80",
    "api.example.org": "10.96.0.1",
}
BAD = {"lgo": "Unknown directive 'lgo'", "acl {\n block\n}": "has no address for kubernetes.default.svc"}
# The manual's own, with its `!unsafe`.
EXTRA = FOLDER / "inventory/group_vars/all/extra.yml"


def prometheus_image(folder):
    hosts_root = debian.fetch() / "root"
    (package,) = rpms.debs_for(hosts_root, "prometheus").glob("prometheus_*.deb")
    subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
    libraries = hosts_root / "usr/lib/x86_64-linux-gnu"
    files = {
        "bin/prometheus": folder / "usr/bin/prometheus",
        "lib64/ld-linux-x86-64.so.2": libraries / "ld-linux-x86-64.so.2",
        "usr/lib/x86_64-linux-gnu/libc.so.6": libraries / "libc.so.6",
    }
    (folder / "prometheus.tar").write_bytes(images.of_files(PROMETHEUS, files))
    return str(folder / "prometheus.tar")


@pytest.fixture(scope="module", autouse=True)
def cluster(lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dns")
    releases = mirrors.copy_of_releases(lab, folder / "releases")
    mirrors.add_yurthub(releases, hubs.program(["spare1"]))
    archives = [*lab.defaults["slipway_images"], lab.artifact("coredns.tar")]
    lab.entries["w1"]["slipway_images"] = [*archives, prometheus_image(folder)]
    lab.arrange(**GROUPS)
    lab.set(
        bundle=str(releases),
        images=archives,
        coredns_image=images.coredns_name(lab.defaults["slipway_coredns_version"]),
    )
    server = f"systemd-run python3 /srv/naming.py {lab.address('etcd1')} 5300 {OWN_NAMES['www.corp.example']}"
    lab.ssh("etcd1", f"cat > /srv/naming.py; {server}", stdin=Path(naming.__file__).read_text())
    zones = {"corp.example": [f"{lab.address('etcd1')}:5300"], "10.0.0.0/8": [f"{lab.address('etcd1')}:5300"]}
    lab.set(dns_zones=zones, dns_hosts={"git.corp.example": "192.0.2.7"}, expose_metrics=True)
    EXTRA.write_text(block_of("dns", "yaml", "slipway_dns_extra"))
    lab.play("site")
    workloads.start_pod(lab, "asker", "w1")


def lookup(lab, pod, name, kind="a"):
    return lab.kubectl("exec", pod, "--", "nslookup", f"-type={kind}", name, check=False)


def assert_own_names(lab, pod="asker"):
    for name, address in OWN_NAMES.items():
        eventually(lambda: f"Address: {address}" in lookup(lab, pod, f"{name}."), f"{name} resolves", 30)  # noqa: B023
    assert "kubernetes.default.svc.cluster.local" in lookup(lab, pod, "1.0.96.10.in-addr.arpa.", "ptr")


def assert_scraped(lab, **more):
    """Every target is up, and there is no other."""
    places = {"kube-etcd": ["etcd1"], "kube-proxy": ["cp1", "w1"], "coredns": ["cp1"], **more}
    places.update(dict.fromkeys(("kube-controller-manager", "kube-scheduler"), ("cp1",)))
    wanted = sorted(
        (job, lab.address(host) if host in lab.entries else host, "up") for job in places for host in places[job]
    )

    def compare():
        path = "/api/v1/namespaces/monitoring/pods/prometheus:9090/proxy/api/v1/targets?state=active"
        targets = json.loads(lab.kubectl("get", "--raw", path))["data"]["activeTargets"]
        found = [
            (t["labels"]["job"], t["labels"]["instance"].partition(":")[0], t["lastError"] or t["health"])
            for t in targets
        ]
        assert sorted(found) == wanted, found
        return True

    eventually(compare, "Prometheus scrapes every target", 45)


def test_a_pod_resolves_the_operators_names(lab):
    assert_own_names(lab)


def test_prometheus_finds_and_scrapes_every_target(lab):
    lab.kubectl("create", "namespace", "monitoring")
    lab.kubectl("create", "serviceaccount", "prometheus", "--namespace=monitoring")
    lab.run("sh", "-ec", block_of("metrics", "sh", "rolebinding"))
    config = "global: {scrape_interval: 2s}\n" + block_of("metrics", "yaml", "scrape_configs")
    container = {
        "name": "main",
        "image": PROMETHEUS,
        "command": ["prometheus", "--config.file=/config/own.yml", "--storage.tsdb.path=/data"],
        "volumeMounts": [{"name": "config", "mountPath": "/config"}],
    }
    volumes = [{"name": "config", "configMap": {"name": "prometheus"}}]
    spec = workloads.pod_spec(containers=[container], volumes=volumes, nodeName="w1", serviceAccountName="prometheus")
    common = {"apiVersion": "v1", "metadata": {"name": "prometheus", "namespace": "monitoring"}}
    workloads.apply(
        lab, {**common, "kind": "ConfigMap", "data": {"own.yml": config}}, {**common, "kind": "Pod", "spec": spec}
    )
    assert_scraped(lab)


def test_the_ports_are_the_clusters_and_ask_for_a_token_where_they_can(lab):
    requests = [
        {"address": lab.address(host), "port": port, "path": "/metrics", "tls": port > 10250}
        for host, own in PORTS.items()
        for port in own
    ]
    assert not any(ports.ask(lab, None, *requests))
    stranger = {"Authorization": f"Bearer {lab.kubectl('create', 'token', 'default')}"}
    for headers in ({}, stranger):
        answers = ports.ask(
            lab, "w1", *({**each, "headers": headers} for each in requests), prefix=ports.in_pod(lab, "asker")
        )
        assert [answer[:3] for answer in answers] == ["403" if each["tls"] else "200" for each in requests]
    (data,) = ports.ask(lab, "w1", {"address": lab.address("etcd1"), "port": 2381, "path": "/v3/kv/range"})
    assert data.startswith("404")


def test_a_second_run_changes_nothing_and_nor_does_one_without_the_variables(lab):
    assert not lab.play("site").changed
    lab.set(dns_zones=None, dns_hosts=None, expose_metrics=None)
    EXTRA.unlink()
    run = lab.play("site")
    assert not run.changed
    for name in ("dns_zones", "dns_hosts", "dns_extra", "expose_metrics"):
        assert f"slipway_{name} is not set, so it stays" in run.text


def test_on_a_host_bad_text_never_stops_coredns(lab):
    before = lab.pids("cp1"), lab.ssh("cp1", "cat /etc/coredns/Corefile")
    assert "+    lgo" in lab.play("site", "--check", "--diff", dns_extra="lgo").output
    lab.fail("site", dns_extra="lgo", saying=["failed its trial", BAD["lgo"]])
    assert (lab.pids("cp1"), lab.ssh("cp1", "cat /etc/coredns/Corefile")) == before
    assert lab.ssh("cp1", "pgrep -cx coredns") == "1"


def dns_pods(lab):
    pods = lab.get("pods", "--namespace=kube-system", "--selector=k8s-app=kube-dns")["items"]
    return {pod["metadata"]["name"]: pod["status"].get("podIP") for pod in pods}


def test_the_names_and_the_scraping_follow_coredns_into_pods(lab):
    lab.set(dns_mode="pod")
    assert "could not be asked" not in lab.play("site").text
    assert_own_names(lab)
    assert_scraped(lab, coredns=dns_pods(lab).values())


@pytest.mark.parametrize("text", BAD, ids=["a typo", "a refusal of all"])
def test_in_pods_bad_text_never_reaches_those_that_serve(lab, text):
    before = dns_pods(lab), lab.get("configmap", "coredns", "--namespace=kube-system")
    lab.fail("site", dns_extra=text, saying=["failed its trial", BAD[text]])
    assert (dns_pods(lab), lab.get("configmap", "coredns", "--namespace=kube-system")) == before


def test_pods_that_do_not_come_up_get_their_corefile_back(lab):
    before = dns_pods(lab), lab.get("configmap", "coredns", "--namespace=kube-system")["data"]
    change = {"dns_zones": {}, "dns_hosts": {}, "dns_extra": False, "coredns_image": "lab.local/absent:1"}
    lab.fail("site", phase_deadlines={"dns": "6s"}, saying="rolled back to its previous Corefile", **change)
    assert lab.get("configmap", "coredns", "--namespace=kube-system")["data"] == before[1]
    eventually(lambda: dns_pods(lab) == before[0], "only the earlier pods are left", 60)


@hubs.needs_real
def test_an_edge_node_that_joins_has_the_names_and_is_scraped_until_it_is_deleted(lab):
    lab.arrange(**{**GROUPS, "worker": ["w1", "spare1"], "yurt_edge": ["spare1"]})
    lab.play("join", nodes="spare1")
    workloads.start_pod(lab, "far", "spare1")
    assert_own_names(lab, "far")
    assert "api.example.org" in lab.ssh("spare1", "journalctl -u coredns"), "its own CoreDNS has logged the question"
    assert_scraped(lab, coredns=dns_pods(lab).values(), **{"kube-proxy": ["cp1", "w1", "spare1"]})
    lab.play("delete", nodes="spare1", drain_force=True)
    lab.arrange(**GROUPS)
    assert_scraped(lab, coredns=dns_pods(lab).values())


def test_switching_off_undoes_all(lab):
    lab.arrange(**GROUPS)
    before = lab.pids(*HOSTS)
    lab.play("site", dns_zones={}, dns_hosts={}, dns_extra=False, expose_metrics=False)
    assert {unit for _host, unit in restarted(before, lab.pids(*HOSTS))} == {
        *("kube-controller-manager", "kube-scheduler", "slipway-metrics-guard", "slipway-metrics-relay")
    }
    eventually(lambda: "192.0.2.7" not in lookup(lab, "asker", "git.corp.example."), "the name is gone", 30)
    assert "example" not in yaml.safe_dump(lab.get("configmap", "coredns", "--namespace=kube-system")["data"])
    assert not lab.get("services,endpoints,endpointslices", "-A", "--selector=slipway.k8s/metrics")["items"]
    for host in HOSTS:
        folders = "/usr/local/lib/slipway /etc/kubernetes/pki /etc/slipway"
        left = f"find {folders} | grep -e metrics -e -serving -e dns.*kept"
        assert not lab.ssh(host, f"{left}; nft list tables | grep metrics", check=False)
    run = lab.play("site")
    assert not run.changed and "is not set, so it stays" not in run.text
