"""Edge hosts, one of them behind a slow link, hold up neither the cluster nor each other."""

import subprocess

import pytest
from harness import hubs, mirrors
from harness.lab import ROOT, eventually

LAB_OPTIONS = ("--control-plane", "1", "--workers", "3")
pytestmark = pytest.mark.full

SENDING = "Send programs and images"


def span(run, host, name):
    """Of the first time that the task did its work there."""
    task = next(each for each in run.tasks(host) if each["name"].endswith(name) and each["outcome"] != "skipped")
    return task["start"], task["start"] + task["seconds"]


def received(lab, host):
    return int(lab.ssh(host, "cat /sys/class/net/eth0/statistics/rx_bytes"))


def test_a_slow_link_is_served_last_and_compressed(lab, tmp_path_factory):
    releases = mirrors.copy_of_releases(lab, tmp_path_factory.mktemp("far") / "releases")
    mirrors.add_yurthub(releases, hubs.program(["w2", "w3"]))
    hook = releases.parent / "hook.sh"
    hook.write_text("#!/bin/sh\n! pgrep -x kubelet && touch /root/hooked\n")
    lab.set(bundle=str(releases), kubernetes_version="1.33.4", hooks=[{"script": str(hook), "schedule": "prejoin"}])
    lab.entries["w3"]["ansible_sftp_extra_args"] = "-l 24000"  # kbit/s
    lab.arrange(control_plane=["cp1"], worker=["w1"], yurt_edge=["w2", "w3"])
    run = lab.play("site")
    assert lab.ready_nodes() == {"cp1", "w1", "w2", "w3"}
    assert span(run, "cp1", "Publish cluster DNS")[1] <= span(run, "w3", SENDING)[0]
    arrived = int(lab.ssh("w3", "stat --format=%Y /usr/local/bin/kubelet"))
    assert int(lab.ssh("w2", "stat --format=%Y /etc/systemd/system/kubelet.service")) < arrived
    assert received(lab, "w3") < 0.7 * received(lab, "w2")
    assert lab.ssh("w3", "ls /root/hooked")
    assert not lab.get("secrets", "--namespace=kube-system")["items"]
    assert not lab.play("site").changed


def test_a_link_that_fails_during_an_upgrade_fails_only_its_host(lab):
    lab.set(kubernetes_version="1.34.3")
    before = received(lab, "w3")
    with subprocess.Popen(lab.command("site"), cwd=ROOT, stdout=subprocess.PIPE, text=True) as run:
        eventually(lambda: received(lab, "w3") > before + (5 << 20), "the transfer to w3", 300)
        lab.power("stop", "w3")
        output = " ".join(run.communicate(timeout=600)[0].split())
    assert run.returncode
    assert "The run is incomplete" in output
    assert "w3: binaries" in output
    versions = {
        node["metadata"]["name"]: node["status"]["nodeInfo"]["kubeletVersion"] for node in lab.get("nodes")["items"]
    }
    assert versions == {"cp1": "v1.34.3", "w1": "v1.34.3", "w2": "v1.34.3", "w3": "v1.33.4"}

    lab.power("start", "w3")
    lab.play("site")
    assert lab.get("node", "w3")["status"]["nodeInfo"]["kubeletVersion"] == "v1.34.3"
