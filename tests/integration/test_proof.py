"""Exit 0 means that pods work: on a node that joins, after a change, and however Ansible is run."""

import pytest
from harness import workloads
from harness.lab import ROOT, eventually, restarted

LAB_OPTIONS = ("--control-plane", "1", "--workers", "2")
HOSTS = ("cp1", "w1", "w2")
# What comes in for a pod goes nowhere. Neither a firewall nor the main routing table shows it.
DIVERT = "ip rule {} iif eth0 from 10.244.0.0/16 to 10.244.0.0/16 blackhole"


def assert_nothing_is_left(lab, *hosts):
    assert not lab.get("pods", "--namespace=kube-system")["items"]
    traces = "pgrep -l pause; ls /run/netns; ls /run/slipway | grep proof; systemctl list-units --no-legend '*-proof*'"
    for host in hosts:
        eventually(lambda host=host: not lab.ssh(host, traces), f"the proof has left {host}", 30)


def test_the_kubelet_of_a_lab_host_sees_a_disk_of_its_own_and_not_the_machines(lab):
    devices = [lab.ssh(host, "stat --format=%d /var/lib/kubelet /var/lib/containerd").split() for host in HOSTS]
    assert len({device for both in devices for device in both} - {str(ROOT.stat().st_dev)}) == len(HOSTS)


def test_a_deploy_that_was_cut_short_runs_a_hook_listed_since_under_any_strategy(lab, tmp_path):
    lab.arrange(control_plane=["cp1"], worker=["w1"])
    lab.fail("site", saying="the deadline of the phase etcd", phase_deadlines={"etcd": "10ms"})
    script = tmp_path / "hook.sh"
    script.write_text("#!/bin/sh\necho $EGGO_HOOK_TYPE $EGGO_OPERATOR >> /ran\n")
    hooks = [{"script": str(script), "type": kind, "operations": "deploy"} for kind in ("posthook", "cluster-posthook")]
    lab.run("env", "ANSIBLE_STRATEGY=free", *lab.command("site", hooks=hooks)[2:])
    assert lab.ssh("cp1", "cat /ran").splitlines() == ["posthook deploy", "cluster-posthook deploy"]
    assert lab.ssh("w1", "cat /ran") == "posthook deploy"
    assert_nothing_is_left(lab, "cp1", "w1")


def test_a_node_whose_pods_cannot_be_reached_fails_every_run_until_it_is_mended(lab):
    lab.arrange(control_plane=["cp1"], worker=["w1", "w2"])
    lab.ssh("w2", DIVERT.format("add"))
    run = lab.fail("join", nodes="w2", saying=["w2: proof: A pod on it is not reached from cp1", "Likely cause"])
    assert "w2" in lab.ready_nodes()
    assert {host["name"] for host in run.report["hosts"] if any(t["outcome"] == "failed" for t in host["tasks"])} == {
        "w2"
    }
    assert_nothing_is_left(lab, *HOSTS)
    lab.ssh("w2", DIVERT.format("delete"))
    lab.kubectl("cordon", "w2")
    assert "prove w2 with a pod" in lab.play("site").text
    lab.kubectl("uncordon", "w2")
    assert lab.ssh("w2", "ls /var/lib/slipway").split().count("unproved") == 0


def test_a_change_that_breaks_pods_reaches_one_worker_only(lab):
    before = lab.pids(*HOSTS)
    causes = ["w1: proof: A pod on it cannot resolve a name: DNS at 10.96.0.99", "were not given their change"]
    lab.fail("site", saying=causes, kubelet_config={"clusterDNS": ["10.96.0.99"]})
    assert restarted(before, lab.pids(*HOSTS)) == {("w1", "kubelet")}
    assert lab.play("site").changed == {"w1"}


@pytest.mark.full
def test_a_pod_that_cannot_start_is_explained_by_its_events(lab):
    causes = ["w1: proof: A pod does not start on it", "FailedCreatePodSandBox", "lab.local/absent:1"]
    lab.fail("site", saying=causes, pause_image="lab.local/absent:1", phase_deadlines={"turns": "40s"})
    lab.play("site")


@pytest.mark.full
def test_a_node_under_pressure_is_not_called_good(lab):
    full = {"evictionHard": {"nodefs.available": "99.9%"}, "evictionPressureTransitionPeriod": "1s"}
    lab.fail("site", saying=["w1: proof:", "DiskPressure"], kubelet_config=full, phase_deadlines={"turns": "50s"})
    lab.play("site")


@pytest.mark.full
def test_a_link_that_loses_large_packets_is_named(lab):
    narrow = "iptables -t mangle {} PREROUTING -s 10.244.0.0/16 -m length --length 1400: -j DROP"
    lab.ssh("w2", narrow.format("-A"))
    lab.fail("site", "--limit", "w2", saying=["w2: proof:", "MTU"], kube_proxy_args={"v": 1})
    lab.ssh("w2", narrow.format("-D"))
    lab.play("site")


@pytest.mark.full
def test_the_proof_passes_where_pods_are_restricted_and_always_pulled(lab):
    lab.kubectl("label", "namespace", "kube-system", "pod-security.kubernetes.io/enforce=restricted")
    pulling = {"enable-admission-plugins": "AlwaysPullImages"}
    lab.play("site", apiserver_args=pulling, kubelet_args={"v": 1}, api_access="host")
    lab.fail("site", saying="runs with your --enable-admission-plugins, but slipway_apiserver_args is not set")
    lab.play("site", apiserver_args={})


@pytest.mark.full
def test_a_worker_slower_than_every_usual_limit_gets_the_operators_time(lab):
    folder = "/etc/systemd/system/kubelet.service.d"
    slow = "[Service]\nTimeoutStartSec=900\nExecStartPre=/bin/sleep 305\n"
    lab.ssh("w2", f"mkdir {folder}; cat > {folder}/slow.conf; systemctl daemon-reload", stdin=slow)
    try:
        assert lab.play("site", "--limit", "w2", kubelet_config={"maxPods": 99}, task_timeout=900).changed == {"w2"}
    finally:
        lab.ssh("w2", f"rm -r {folder}; systemctl daemon-reload")
    assert lab.get("node", "w2")["status"]["capacity"]["pods"] == "99"
    lab.play("site")


@pytest.mark.full
def test_unset_marks_stay_and_a_drain_names_local_data(lab):
    lab.play("site", "--limit", "w1", node_taints=["mine:PreferNoSchedule"], node_labels={"zone": "a"})
    assert "slipway_node_taints is not set" in lab.play("site", node_labels={}).text
    node = lab.get("node", "w1")
    assert ([each["key"] for each in node["spec"]["taints"]], node["metadata"]["labels"].get("zone")) == (
        ["mine"],
        None,
    )

    spec = workloads.pod_spec(nodeName="w1", volumes=[{"name": "cache", "emptyDir": {}}])
    spec["containers"][0]["volumeMounts"] = [{"name": "cache", "mountPath": "/cache"}]
    workloads.apply(lab, {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "cart"}, "spec": spec})
    lab.kubectl("wait", "pod/cart", "--for=condition=Ready", "--timeout=60s")
    assert (
        "w1: its drain deletes these pods' emptyDir volumes: default/cart: cache"
        in lab.play("delete", "--check", nodes="w1", drain_force=True).text
    )
