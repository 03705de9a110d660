"""A cluster without kube-proxy, whose network and Services come from a chart."""

import pytest
from harness import flannel, workloads
from harness.lab import ROOT
from labkit import debian, images, upstream

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "1", "--spare", "1")
PROXY_IMAGE = "lab.local/proxy:1"


def chart(lab, flag="--v=1", **options):
    values = {
        "shellImage": workloads.IMAGE,
        "proxyImage": PROXY_IMAGE,
        "addresses": [lab.address(host) for host in ("cp1", "w1", "spare1")],
        "apiHost": lab.address("cp1"),
        "apiPort": 6443,
        "flag": flag,
    }
    return [
        {"chart": str(ROOT / "tests/harness/network_chart"), "namespace": "kube-system", "values": values, **options}
    ]


def revisions(lab):
    stored = lab.get("secrets", "-n", "kube-system", "--selector=owner=helm,name=lab-network")["items"]
    return [each["metadata"]["labels"]["status"] for each in stored]


def proved(run):
    return {
        host
        for host in ("cp1", "w1")
        if any("was proved" in t["name"] and t["outcome"] == "succeeded" for t in run.tasks(host))
    }


@pytest.fixture(scope="module", autouse=True)
def network(lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("network")
    program = upstream.fetch_kubernetes(upstream.KUBERNETES_VERSIONS[-1]) / "kube-proxy"
    files = {"bin/kube-proxy": program, **flannel.rule_tools(debian.fetch(), folder / "debs")}
    (folder / "proxy.tar").write_bytes(images.of_files(PROXY_IMAGE, files))
    archives = [*lab.defaults["slipway_images"], str(folder / "proxy.tar")]
    lab.set(network="custom", proxy_mode="none", network_manifests=chart(lab), images=archives, expose_metrics=True)


def test_one_run_installs_the_chart_with_its_hook_and_proves_the_network(lab):
    assert proved(lab.play("site")) == lab.ready_nodes() == {"cp1", "w1"}
    assert revisions(lab) == ["deployed"]
    assert lab.get("job", "lab-network-hook", "-n", "kube-system")["status"]["succeeded"] == 1
    assert not [unit for _host, unit in lab.pids("cp1", "w1") if unit == "kube-proxy"]
    assert "slipway-kube-proxy" not in lab.kubectl("get", "services", "-n", "kube-system")
    workloads.prove_pods(lab, "cp1", "w1")


def test_the_nodes_guard_follows_the_api_with_its_own_certificate(lab):
    assert lab.address("cp1") in lab.ssh("w1", "cat /var/lib/slipway/node-guard.json")
    assert lab.ssh("w1", "cd /etc/kubernetes/pki; ls *.key") == "node-guard.key"


def test_a_second_run_changes_nothing(lab):
    run = lab.play("site")
    assert (run.changed, proved(run), revisions(lab)) == (set(), set(), ["deployed"])


def test_new_values_are_proved_on_every_node(lab):
    lab.set(network_manifests=chart(lab, "--v=2"))
    assert proved(lab.play("site")) == {"cp1", "w1"}
    assert revisions(lab) == ["superseded", "deployed"]


@pytest.mark.parametrize("attempts", [1, 2])
def test_values_with_which_the_network_does_not_start_are_rolled_back_each_time(lab, attempts):
    lab.fail("site", saying="lab-network", network_manifests=chart(lab, "--no-such-flag", timeout="20s"))
    assert (revisions(lab).count("failed"), revisions(lab)[-1]) == (attempts, "deployed")
    workloads.reaches(lab, "client", "server")


def test_a_node_joins(lab):
    lab.arrange(control_plane=["cp1"], worker=["w1", "spare1"])
    lab.play("join", nodes="spare1")
    workloads.start_pod(lab, "newcomer", "spare1")
    workloads.reaches(lab, "newcomer", "server")


def test_kube_proxy_does_not_come_by_silence(lab):
    lab.set(proxy_mode=None)
    lab.fail("site", saying="the cluster runs without kube-proxy")
