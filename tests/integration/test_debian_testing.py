"""Hosts of Debian testing, with the containerd 2 that it packages."""

import pytest
from harness import workloads

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "1", "--release", "testing")


def test_a_cluster_runs_pods_on_its_containerd_and_a_second_run_changes_nothing(lab):
    # A release gets its number only when it is stable.
    assert lab.ssh("w1", "cat /etc/debian_version").endswith("/sid")
    lab.arrange(control_plane=["cp1"], worker=["cp1", "w1"])
    lab.play("site")
    for node in lab.get("nodes")["items"]:
        assert node["status"]["nodeInfo"]["containerRuntimeVersion"].startswith("containerd://2.")
    workloads.prove_pods(lab, "w1", "cp1")
    assert not lab.play("site").changed
