"""A worker behind a slow link holds up neither the members nor another worker's kubelet."""

import pytest

LAB_OPTIONS = ("--control-plane", "1", "--workers", "2")
pytestmark = pytest.mark.full

HEAD_START, SENDING = "Send programs until the members are prepared", "Send programs and images"
ARRIVAL = "Wait until the programs have arrived"
KUBELET = "Run the kubelet and kube-proxy"


def entry(run, host, words):
    """The last time that the host did such work."""
    task = [each for each in run.tasks(host) if words in each["name"] and each["outcome"] != "skipped"][-1]
    # Both are rounded to milliseconds.
    return {**task, "end": task["start"] + task["seconds"] - 0.002}


def test_a_deploy_goes_on_without_it(lab, tmp_path):
    hook = tmp_path / "hook.sh"
    hook.write_text("#!/bin/sh\nsystemctl is-active containerd && ! pgrep -x kubelet\n")
    lab.set(kubernetes_version="1.33.4", hooks=[{"script": str(hook), "schedule": "prejoin"}])
    # In the lab's own network, the link to a host has that host's name.
    lab.run("tc", "qdisc", "add", "dev", "w2", "root", "tbf", "rate", "20mbit", "burst", "128kb", "latency", "100ms")
    run = lab.play("site")
    assert lab.ready_nodes() == {"cp1", "w1", "w2"}
    early, rest = entry(run, "w2", HEAD_START), entry(run, "w2", ARRIVAL)
    assert early["changes"] and rest["changes"] and set(early["changes"]).isdisjoint(rest["changes"])
    assert early["end"] <= entry(run, "cp1", "Run the etcd member")["start"]
    assert entry(run, "cp1", "Publish cluster DNS")["end"] <= entry(run, "w2", SENDING)["start"]
    assert entry(run, "w2", "Install packages")["end"] <= rest["start"]
    assert max(entry(run, host, KUBELET)["end"] for host in ("cp1", "w1")) < rest["end"]
    assert entry(run, "w2", "prehooks")["end"] <= entry(run, "w2", KUBELET)["start"]
    assert not lab.ssh("w2", "ls /var/lib/slipway/staged; find /home -path '*/.ansible/tmp/*'")
    assert not lab.get("secrets", "--namespace=kube-system")["items"]
    assert not lab.play("site").changed


def test_an_upgrade_sends_it_the_rest_in_its_own_turn(lab):
    lab.set(kubernetes_version="1.34.3", hooks=[])
    run = lab.play("site")
    rest = entry(run, "w2", SENDING)
    assert rest["changes"]
    assert max(entry(run, host, "Uncordon the node")["end"] for host in ("cp1", "w1")) <= rest["start"]
    assert rest["end"] <= entry(run, "w2", "Cordon the nodes")["start"]
    assert entry(run, "w1", "Uncordon the node")["end"] <= entry(run, "w2", "Renew the lease")["start"] < rest["start"]
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in lab.get("nodes")["items"]} == {"v1.34.3"}
