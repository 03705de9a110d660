"""A real kube-bench on lab hosts, with the configuration that Slipway ships."""

import json
import sys

from harness import programs
from harness.lab import LAB, ROOT, call

BENCHMARK = "cis-1.12"
TARGETS = {"cp1": "master,etcd,controlplane,node,policies", "w1": "node"}
FOLDER = "/root/kube-bench"
# With kubectl's cache where a portrait of the host does not see it.
AS_ADMIN = "KUBECONFIG=/etc/kubernetes/admin.conf KUBECACHEDIR=/run/kubectl-cache"


def release():
    return programs.release("kube-bench", "0")


def install(lab, scratch):
    """Returns the configuration."""
    call(sys.executable, ROOT / "extensions/kube-bench/configure.py", release() / "cfg", scratch / "cfg")
    send = f'tar -c -C "$1" kube-bench -C "$2" cfg | "$3" ssh "$4" "mkdir {FOLDER} && tar -x -C {FOLDER}"'
    for host in TARGETS:
        call("sh", "-c", send, "-", release(), scratch, LAB, host)
    return scratch / "cfg"


def run(lab, host):
    """Status -> the numbers of its checks."""
    options = f"--config-dir cfg --benchmark {BENCHMARK} --targets {TARGETS[host]} --json"
    report = json.loads(lab.ssh(host, f"cd {FOLDER}; {AS_ADMIN} ./kube-bench run {options}"))
    found = {status: set() for status in ("PASS", "FAIL", "WARN", "INFO")}
    for result in (each for part in report["Controls"] for group in part["tests"] for each in group["results"]):
        found[result["status"]].add(result["test_number"])
    print(host, {status: len(each) if status == "PASS" else sorted(each) for status, each in found.items()})
    assert found["PASS"]
    return found
