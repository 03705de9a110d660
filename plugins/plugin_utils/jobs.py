"""Running one command on a node through a Job, for nodes that have no SSH."""

from __future__ import annotations

import base64
import contextlib
import secrets
import time

from ..module_utils.errors import SlipwayError
from ..module_utils.kube.api.client import Client
from ..module_utils.kube.api.objects import Json
from ..module_utils.kube.api.readiness import pod_trouble
from .inputs.foreign import connect

JOBS = "/apis/batch/v1/namespaces/kube-system/jobs"
CORE = "/api/v1/namespaces/kube-system"
START_SECONDS = 120
LIFE_SECONDS = 3600
# Into the host's namespaces, with its own Python and systemd.
ENTER = 'exec nsenter -t 1 -m -u -i -n -- /bin/sh -c "`cat /slipway/command`" < /slipway/input'


def job(name: str, node: str, image: str) -> Json:
    container = {
        "name": "slipway",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", ENTER],
        "env": [{"name": "PATH", "value": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}],
        "securityContext": {"privileged": True, "runAsUser": 0},
        "volumeMounts": [{"name": "work", "mountPath": "/slipway", "readOnly": True}],
    }
    pod = {
        "nodeName": node,
        "hostPID": True,
        "hostNetwork": True,
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "priorityClassName": "system-node-critical",
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
        "volumes": [{"name": "work", "secret": {"secretName": name, "defaultMode": 0o400}}],
    }
    # Should the controller die, the cluster removes the Job, and the Secret with it.
    limits = {"backoffLimit": 0, "activeDeadlineSeconds": LIFE_SECONDS, "ttlSecondsAfterFinished": 600}
    metadata = {"name": name, "labels": {"app.kubernetes.io/managed-by": "slipway"}}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": metadata,
        "spec": {**limits, "template": {"spec": pod}},
    }


def run(kubeconfig: str, node: str, image: str, command: str, standard_input: bytes) -> tuple[int, str]:
    """The exit status and the log."""
    client, name = (
        connect(kubeconfig, LIFE_SECONDS),
        f"slipway-{node[:40].rstrip('.-')}-{secrets.token_hex(4)}".replace(".", "-"),
    )
    if connect(kubeconfig, 30).get(f"/api/v1/nodes/{node}", f"reading node {node}") is None:
        raise SlipwayError(f"The cluster has no Node {node}. Check slipway_node_name.")
    made = client.apply(
        f"{JOBS}/{name}",
        {**(body := job(name, node, image)), "spec": {**body["spec"], "suspend": True}},
        "slipway",
        "making the Job",
    )
    try:
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": made["metadata"]["uid"]}
        data = {
            key: base64.b64encode(value).decode()
            for key, value in (("command", command.encode()), ("input", standard_input))
        }
        secret = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name, "ownerReferences": [owner]},
            "data": data,
        }
        client.apply(f"{CORE}/secrets/{name}", secret, "slipway", "giving the Job its work")
        client.apply(f"{JOBS}/{name}", body, "slipway", "starting the Job")
        pod, status = _await_end(client, name)
        log = connect(kubeconfig, 90).request(
            "GET", f"{CORE}/pods/{pod}/log", f"reading the log of {name}", as_text=True
        )
        return status, log["text"]
    finally:
        with contextlib.suppress(SlipwayError):
            connect(kubeconfig, 15).delete(f"{JOBS}/{name}", made, "deleting the Job")


def _await_end(client: Client, name: str) -> tuple[str, int]:
    give_up = time.monotonic() + START_SECONDS
    ended: list[tuple[str, int]] = []

    def obstacle() -> str | None:
        pod = next(client.items(f"{CORE}/pods", "finding the Job's pod", labelSelector=f"job-name={name}"), None)
        status = (pod or {}).get("status", {})
        state = (status.get("containerStatuses") or [{}])[0].get("state", {})
        if pod and "terminated" in state:
            ended.append((pod["metadata"]["name"], state["terminated"]["exitCode"]))
            return None
        trouble = (pod and pod_trouble(pod)) or "it has no pod"
        if status.get("phase") == "Failed" or ("running" not in state and time.monotonic() > give_up):
            raise SlipwayError(f"The Job kube-system/{name} did not run: {trouble}")
        return trouble

    client.wait(f"the Job {name}", obstacle)
    return ended[0]
