"""A cluster without IPv4."""

import pytest
from harness import workloads

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "2", "--workers", "0", "--ip-family", "ipv6")


def test_pods_reach_each_other_and_a_service(lab):
    lab.play("site")
    workloads.prove_pods(lab, "cp1", "cp2")
    assert lab.get("pod", "server")["status"]["podIP"].startswith("fd00:10:244:")
    assert not lab.play("site").changed
