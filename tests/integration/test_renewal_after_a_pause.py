"""A restart fails, and then the whole cluster is switched off until all of its certificates have ended."""

import time

import pytest
from harness import renewals, workloads
from harness.lab import eventually

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "1")
LIFE = 150
DROP_INS = "/etc/systemd/system/kube-scheduler.service.d"
# It starts with its first certificate, and with no other.
ONLY_THE_FIRST = """\
[Service]
ExecStartPre=cmp /etc/kubernetes/pki/scheduler.crt /srv/scheduler.crt
"""
NEVER = "[Service]\nExecStartPre=false\n"
ON_THE_HOST = "kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 5s"


@pytest.fixture(autouse=True)
def explained(lab):
    with renewals.explained(lab, "cp1", "w1"):
        yield


def test_a_restart_that_fails_is_undone_and_an_edited_program_is_left_running(lab):
    lab.set(certificate_life=LIFE)
    lab.play("site")

    def has_said(host, words):
        return any(words in line for when, line in renewals.journal(lab, host) if when > since)

    lab.ssh("cp1", f"mkdir {DROP_INS}; cat > {DROP_INS}/x.conf; systemctl daemon-reload", stdin=ONLY_THE_FIRST)
    lab.ssh("cp1", "cp /etc/kubernetes/pki/scheduler.crt /srv")
    lab.ssh("w1", "cd /etc/kubernetes; cp kube-proxy.conf /srv; echo >> kube-proxy.conf")
    since = time.time()
    eventually(lambda: has_said("cp1", "its previous certificates again, and is healthy"), "the undoing", LIFE)
    lab.ssh("cp1", f"rm -r {DROP_INS}; systemctl daemon-reload")
    eventually(lambda: has_said("w1", "kube-proxy.conf has changed since it started"), "w1 holds back", LIFE)
    assert not has_said("w1", "kube-proxy is to load")
    lab.ssh("w1", "cp /srv/kube-proxy.conf /etc/kubernetes")
    eventually(lambda: has_said("w1", "kube-proxy has loaded"), "w1 goes on", 30)
    eventually(lambda: has_said("cp1", "kube-scheduler has loaded"), "cp1 goes on", 60)


def test_the_control_plane_comes_back_by_itself(lab):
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


def test_a_member_that_stays_down_keeps_all_others_from_their_turn(lab):
    lab.ssh("cp1", f"mkdir {DROP_INS}; cat > {DROP_INS}/x.conf; systemctl daemon-reload", stdin=NEVER)
    eventually(lambda: "so all members wait" in renewals.memory(lab, "cp1")["failure"], "it says so", LIFE)
    holder = f"{ON_THE_HOST} get lease slipway-renewal-turn -n kube-public --output 'jsonpath={{.spec.holderIdentity}}'"
    assert lab.ssh("cp1", holder) == "cp1"
    lab.ssh("cp1", f"rm -r {DROP_INS}; systemctl daemon-reload")
    eventually(lambda: not lab.ssh("cp1", holder), "it gives up the turn", 60)


def test_cleanup_leaves_nothing_of_it(lab):
    lab.play("cleanup", confirm="slipway")
    for host in ("cp1", "w1"):
        assert not lab.ssh(host, "ls -d /var/lib/slipway* /run/slipway-renewal /usr/local/lib/slipway", check=False)
