"""Pods and clients that show whether a cluster works."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path

from harness.lab import LAB, OUTPUT, ROOT, eventually

IMAGE = "lab.local/busybox:1"
SERVE = "echo $HOSTNAME > /tmp/index.html; echo serving; exec httpd -f -p 8080 -h /tmp"


def pod_spec(**more):
    container = {"name": "main", "image": IMAGE, "command": ["sh", "-c", SERVE]}
    return {"terminationGracePeriodSeconds": 1, "containers": [container], **more}


def apply(lab, *objects, **options):
    lab.kubectl(
        "apply", "--filename=-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}), **options
    )


def start_pod(lab, name, node, **options):
    metadata = {"name": name, "labels": {"app": name}}
    service = {"selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8080}]}
    objects = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec(nodeName=node)},
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service},
    ]
    eventually(lambda: apply(lab, *objects, **options) is None, "the default service account")
    lab.kubectl("wait", f"pod/{name}", "--for=condition=Ready", "--timeout=60s", **options)


def reaches(lab, client, service, **options):
    """By the Service's name, and so through DNS, kube-proxy and the pod network."""
    request = f"printf 'GET / HTTP/1.0\\r\\n\\r\\n' | nc -w 3 {service}.default.svc.cluster.local 80"
    ask = ["exec", client, "--", "sh", "-c", request]
    eventually(lambda: service in lab.kubectl(*ask, **options), f"{service} answers", 60)


def prove_pods(lab, one, another):
    start_pod(lab, "client", one)
    start_pod(lab, "server", another)
    reaches(lab, "client", "server")
    assert lab.kubectl("logs", "server") == "serving"


def deployment(name, replicas):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec()}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


@contextlib.contextmanager
def writing(servers, prefix):
    """Write ConfigMaps for as long as the block lasts. The result is filled in when it ends."""
    command = [LAB, "run", sys.executable, str(Path(__file__).with_name("writer.py")), str(OUTPUT / "admin.conf")]
    result = {}
    with subprocess.Popen(
        [*command, prefix, *servers], stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=ROOT
    ) as writer:
        assert writer.stdout.readline() == b"writing\n"
        try:
            yield result
        finally:
            result.update(json.loads(writer.communicate(timeout=60)[0]))


def assert_none_lost(lab, written, **options):
    stored = set(lab.kubectl("get", "configmaps", "--output=jsonpath={.items[*].metadata.name}", **options).split())
    assert len(written["acknowledged"]) > 10
    assert set(written["acknowledged"]) <= stored


POLL = """
import socket, sys, time
for _ in range(18000):
    give_up = time.monotonic() + 5
    while True:
        try:
            ask()
            print("ok", flush=True)
            break
        except OSError as error:
            if time.monotonic() > give_up:
                print("failed", error, flush=True)
                break
            time.sleep(0.05)
    time.sleep(0.3)
"""
ASK_SERVICE = """
def ask():
    with socket.create_connection((sys.argv[1], 80), 1) as link:
        link.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
        if b"200" not in link.recv(100):
            raise OSError("no answer")
"""
ASK_API = """
import ssl, urllib.request
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.load_verify_locations("/mnt/ca.crt")
def ask():
    urllib.request.urlopen("https://10.96.0.1/readyz", timeout=1, context=context).close()
"""


def start_guarded_service(lab):
    """Two replicas, of which one must stay."""
    apply(lab, deployment("web", 2))
    lab.kubectl("expose", "deployment", "web", "--port=80", "--target-port=8080")
    lab.kubectl("create", "poddisruptionbudget", "web", "--selector=app=web", "--min-available=1")
    lab.kubectl("rollout", "status", "deployment/web", "--timeout=60s")


@contextlib.contextmanager
def polling(lab, host):
    """Fails unless the Service `web` answered every request from the host within 5 s."""
    lab.ssh(host, "cat > /srv/poll.py; rm -f /srv/poll.log", stdin=ASK_SERVICE + POLL)
    address = lab.get("service", "web")["spec"]["clusterIP"]
    lab.ssh(
        host, f"systemd-run --unit poll --property StandardOutput=file:/srv/poll.log python3 /srv/poll.py {address}"
    )
    try:
        yield
    finally:
        lines = lab.ssh(host, "systemctl stop poll; cat /srv/poll.log").splitlines()
    assert set(lines) == {"ok"}, set(lines)


@contextlib.contextmanager
def served(lab, servers, prefix):
    """Fails unless all the while `web` answers and the API takes every write."""
    with polling(lab, servers[-1]), writing([f"{lab.address(host)}:6443" for host in servers], prefix) as written:
        yield
    assert not written["failed"]
    assert_none_lost(lab, written)


def start_api_client(lab):
    """A Deployment that loads the CA only as it starts. It borrows its host's Python."""
    body = deployment("once", 1)
    spec = body["spec"]["template"]["spec"]
    spec["volumes"] = [
        {"name": "host", "hostPath": {"path": "/"}},
        {"name": "ca", "configMap": {"name": "kube-root-ca.crt"}},
    ]
    spec["containers"][0]["volumeMounts"] = [
        {"name": "host", "mountPath": "/host"},
        {"name": "ca", "mountPath": "/host/mnt"},
    ]
    spec["containers"][0]["command"] = ["chroot", "/host", "/usr/bin/python3", "-c", ASK_API + POLL]
    apply(lab, body)
    eventually(lambda: "ok" in lab.kubectl("logs", "deployment/once"), "the client reaches the API")
