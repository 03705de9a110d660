"""A cluster with both families."""

import pytest
from harness import workloads
from harness.lab import eventually

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "1", "--ip-family", "dual")


def test_pods_reach_each_other_and_a_service(lab):
    lab.play("site")
    workloads.prove_pods(lab, "cp1", "w1")
    addresses = [each["ip"] for each in lab.get("pod", "server")["status"]["podIPs"]]
    assert [address[:7] for address in addresses] == ["10.244.", "fd00:10"]
    lab.kubectl("patch", "service", "server", "--patch", '{"spec": {"ipFamilyPolicy": "RequireDualStack"}}')
    for target, port in ((addresses[1], 8080), (lab.get("service", "server")["spec"]["clusterIPs"][1], 80)):
        ask = f"printf 'GET / HTTP/1.0\\r\\n\\r\\n' | nc -w 3 {target} {port}"
        eventually(
            lambda ask=ask: "server" in lab.kubectl("exec", "client", "--", "sh", "-c", ask), f"{target} answers"
        )
    assert not lab.play("site").changed
