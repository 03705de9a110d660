"""A whole cluster is switched off until all of its certificates have ended."""

import time

import pytest
from harness import renewals, workloads
from harness.lab import eventually

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "1")
LIFE = 150
ON_THE_HOST = "kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 5s"


@pytest.fixture(autouse=True)
def explained(lab):
    with renewals.explained(lab, "cp1", "w1"):
        yield


def test_the_control_plane_comes_back_by_itself(lab):
    lab.set(certificate_life=LIFE)
    lab.play("site")
    eventually(lambda: renewals.memory(lab, "w1").get("renewed"), "w1 renews", LIFE)
    lab.power("stop", "w1", "cp1")
    time.sleep(LIFE + 2)
    lab.power("start", "cp1", "w1")
    eventually(lambda: min(renewals.ends(lab, "cp1").values()) > time.time(), "all of cp1's are valid", 90)
    # The kubelet is asked, with its new serving certificate and the API server's client certificate.
    eventually(
        lambda: lab.ssh("cp1", f"{ON_THE_HOST} get --raw /api/v1/nodes/cp1/proxy/healthz") == "ok", "its kubelet"
    )
    eventually(lambda: not renewals.memory(lab, "cp1")["begun"], "its programs have loaded them", 60)


def test_the_worker_says_what_it_needs_and_comes_back_with_one_run(lab):
    lab.fail("status", saying=["w1: its certificates are not being renewed", "Run `site`", "admin.conf in", "ended on"])
    lab.play("site")
    workloads.prove_pods(lab, "w1", "w1")
    eventually(lambda: not renewals.memory(lab, "w1")["failure"], "the failure is over", 20)


def test_cleanup_leaves_nothing_of_it(lab):
    lab.play("cleanup", confirm="slipway")
    for host in ("cp1", "w1"):
        assert not lab.ssh(host, "ls -d /var/lib/slipway* /run/slipway-renewal /usr/local/lib/slipway", check=False)
