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
    eventually(
        lambda: service in lab.kubectl("exec", client, "--", "sh", "-c", request, **options), f"{service} answers"
    )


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
