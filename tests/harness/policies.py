"""NetworkPolicies, and what gets through them. Requests start on the pods' hosts, and so need no API."""

import json
import re
import shlex

import yaml

from harness import workloads
from harness.inspection import found
from harness.lab import ROOT, eventually

ASK = """
import socket, sys
for target in sys.argv[1:]:
    address, port = target.rsplit(":", 1)
    try:
        with socket.create_connection((address, int(port)), 2) as link:
            link.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
            print("open" if b"200" in link.recv(100) else "silent")
    except OSError:
        print("closed")
"""
# The pod's server, by the name that the kubelet has given it.
PROCESS = "for p in $(pgrep -f '^httpd -f'); do grep -qzx HOSTNAME={} /proc/$p/environ && echo $p; done | head -1"


def policy(name, namespace="default", **spec):
    metadata = {"name": name, "namespace": namespace}
    body = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata}
    return {**body, "spec": {"podSelector": {}, **spec}}


DENY = policy("deny", policyTypes=["Ingress"])
ALLOW = policy("allow", ingress=[{"from": [{"podSelector": {"matchLabels": {"role": "friend"}}}]}])


def answer_to(lab, body):
    """What the API says besides taking it."""
    return lab.run("kubectl", "create", "--dry-run=server", "--filename=-", stdin=json.dumps(body)).stderr


def from_the_manual(name):
    blocks = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/network-policy.md").read_text())
    return next(body for body in map(yaml.safe_load, blocks) if body.get("metadata", {}).get("name") == name)


def start_pods(lab, **nodes):
    """Those whose name ends in `friend` are the ones that ALLOW lets in."""
    for name, node in nodes.items():
        workloads.start_pod(lab, name, node)
        if name.endswith("friend"):
            lab.kubectl("label", "pod", name, "role=friend")


def targets_of(lab, pod):
    """Each of its addresses, and its Service."""
    own = [f"{each['ip']}:8080" for each in lab.get("pod", pod)["status"].get("podIPs", ())]
    assert own, f"{pod} has no address"
    return [*own, f"{lab.get('service', pod)['spec']['clusterIP']}:80"]


def outcomes(lab, host, pod, targets):
    """Without a pod, the host itself asks."""
    enter = f"nsenter --net --target $({PROCESS.format(pod)}) " if pod else ""
    return set(lab.ssh(host, f"{enter}python3 - {shlex.join(targets)}", stdin=ASK).split())


def becomes(outcome, lab, host, pod, targets, seconds=60):
    eventually(lambda: outcomes(lab, host, pod, targets) == {outcome}, f"{targets} are {outcome} to {pod}", seconds)


def traces(host):
    """Of kube-router, on a host that has ipset of its own."""
    rules = "(iptables-save; ip6tables-save) | grep -E 'KUBE-(ROUTER|POD-FW|NWPLCY)'"
    # A deleted host has lost some of them.
    folders = "$(ls -d /usr/local /etc/kubernetes /etc/systemd /var/lib/slipway 2>/dev/null)"
    files = f"find {folders} | grep -E 'kube-router|policy[-_](mem|rules)'"
    return found(host, rules, "ipset list -name | grep -i kube", files, "pgrep -x kube-router")
