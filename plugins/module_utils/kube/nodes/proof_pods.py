"""The pods by which nodes are proved: one of the pause image on each, for as long as the proof takes."""

from __future__ import annotations

import contextlib
import os

from ...agents import members
from ...agents.api import glance
from ...entry import Call
from ..api.client import Client
from ..api.events import warnings
from ..api.objects import Json, condition
from ..api.readiness import explain, pod_trouble
from ..api.refusals import ApiError
from .losses import PROOF_LABEL as LABEL

PODS = "/api/v1/namespaces/kube-system/pods"
POLICIES = "/apis/networking.k8s.io/v1/namespaces/kube-system/networkpolicies"
POLICY = "slipway-proof"
DNS_SLICES = "/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices"
START_SECONDS = 180
# Should the controller die, the pod ends by itself, and the next run deletes it.
LIFE_SECONDS = 4 * 3600
EXPLAINED_AT_MOST = 20
PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable")


def start(call: Call) -> Json:
    """By node: its running pod, or its problem, or why it cannot be proved."""
    client = Client(call)
    remove_all(client)
    _let_through(client)
    launch, patience = _Launch(client, call.params), call.deadline.patience(START_SECONDS)
    client.wait(
        "a pod on each node", lambda: obstacle if (obstacle := launch.advance()) and patience.remaining() else None
    )
    slices = client.items(DNS_SLICES, "reading the DNS servers", labelSelector=members.DNS_SLICES)
    servers = (each for part in slices for each in part.get("endpoints") or [])
    return {
        "changed": False,
        "pods": launch.running,
        "problems": launch.problems,
        "skipped_nodes": launch.skipped,
        "full": launch.full,
        "has_dns": any(each.get("conditions", {}).get("ready") for each in servers),
    }


def end(call: Call) -> Json:
    """With the events of the given nodes and of their pods."""
    client = Client(call)
    pods = _by_node(client)
    events = {}
    for name in call.params["nodes"][:EXPLAINED_AT_MOST]:
        node = client.get(f"/api/v1/nodes/{name}", f"reading node {name}")
        pod = pods.get(name) and {**pods[name], "apiVersion": "v1", "kind": "Pod"}
        events[name] = [line for body in (pod, node) if body for line in warnings(client, body)]
    remove_all(client)
    return {"changed": False, "events": events}


def remove_all(client: Client) -> None:
    if _by_node(client):
        client.request("DELETE", PODS, "deleting the proof's pods", query={"labelSelector": LABEL})
    if policy := client.get(f"{POLICIES}/{POLICY}", "reading the proof's NetworkPolicy"):
        client.delete(f"{POLICIES}/{POLICY}", policy, "deleting the proof's NetworkPolicy")


def _let_through(client: Client) -> None:
    """Policies only add to each other, so this one outweighs the operator's that cover kube-system."""
    if any(client.items(POLICIES, "listing the NetworkPolicies of kube-system")):
        spec = {"podSelector": {"matchLabels": {LABEL: "true"}}, "ingress": [{}], "egress": [{}]}
        metadata = {"name": POLICY, "labels": {LABEL: "true"}}
        body = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": spec}
        # Admission may refuse so open a policy, and the operator's own may let the pods through.
        with contextlib.suppress(ApiError):
            client.apply(f"{POLICIES}/{POLICY}", body, "slipway", "making the proof's NetworkPolicy")


def why_closed(node: Json | None) -> str | None:
    """The condition that keeps pods off a node. A cordon is the operator's wish, and none."""
    if node is None:
        return "it is not registered"
    if (ready := condition(node, "Ready")).get("status") != "True":
        return f"it is not Ready ({explain(ready) or 'no status yet'})"
    held = (each for each in (condition(node, name) for name in PRESSURES) if each.get("status") == "True")
    return next((f"it reports {each['type']} ({explain(each)})" for each in held), None)


def has_started(pod: Json) -> bool:
    """The sandbox runs the pause image too, so it will do where admission makes every pod pull an image anew."""
    status = pod.get("status") or {}
    states = [each.get("state") or {} for each in status.get("containerStatuses") or []]
    unpulled = ("ErrImagePull", "ImagePullBackOff")
    started = any("running" in state or state.get("waiting", {}).get("reason") in unpulled for state in states)
    return started and bool(status.get("podIPs"))


def why_not_started(pod: Json) -> str:
    status = pod["status"]
    if status.get("phase") == "Failed" and status.get("reason"):
        return f"Its kubelet has turned a pod away: {explain(status).rstrip('. ')}."
    cause = "the network plugin's configuration or programs, or the pause image, are missing or wrong"
    return f"A pod does not start on it: {pod_trouble(pod)}. Likely cause: {cause}."


def pod_for(name: str, node: str, image: str) -> Json:
    """It passes the Pod Security level `restricted`."""
    container = {
        "name": "pause",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    spec = {
        "nodeName": node,
        "containers": [container],
        "tolerations": [{"operator": "Exists"}],
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 0,
        "activeDeadlineSeconds": LIFE_SECONDS,
        "securityContext": {"runAsNonRoot": True, "runAsUser": 65535, "seccompProfile": {"type": "RuntimeDefault"}},
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {LABEL: "true"}}, "spec": spec}


def _by_node(client: Client) -> dict[str, Json]:
    return {pod["spec"]["nodeName"]: pod for pod in client.items(PODS, "listing the proof's pods", labelSelector=LABEL)}


class _Launch:
    def __init__(self, client: Client, params: Json) -> None:
        self._client = client
        self._params = params
        self._proved: list[str] = params["nodes"]
        self._pending = list(dict.fromkeys([*self._proved, *params["witnesses"]]))
        self._any_ready = False
        self.full: list[str] = []
        self._made: set[str] = set()
        self.running: dict[str, Json] = {}
        self.problems: dict[str, str] = {}
        self.skipped: dict[str, str] = {}

    def advance(self) -> str | None:
        nodes = {each["metadata"]["name"]: each for each in self._client.items("/api/v1/nodes", "listing nodes")}
        pods = _by_node(self._client)
        self._any_ready = any(glance(node)["ready"] for node in nodes.values())
        self._pending = [name for name in self._pending if self._is_pending(name, nodes.get(name), pods.get(name))]
        # One witness that is not itself in question is enough.
        has_witness = any(name not in self._proved for name in self.running)
        awaited = [name for name in self._pending if name in self._proved or not has_witness]
        return ", ".join(awaited) or None

    def _is_pending(self, name: str, node: Json | None, pod: Json | None) -> bool:
        self.problems.pop(name, None)
        if closed := why_closed(node):
            may_lack = not self._any_ready or name in self._params["awaiting_hooks"]
            if self._params["network_is_yours"] and may_lack and "NetworkPluginNotReady" in closed:
                self.skipped[name] = "it has no network plugin yet"
                return False
            self.problems[name] = f"No pod can be scheduled to it: {closed}."
            return name in self._proved
        if pod is None or name not in self._made:
            return self._make(name)
        if has_started(pod):
            addresses = [each["ip"] for each in pod["status"]["podIPs"]]
            self.running[name] = {"uid": pod["metadata"]["uid"], "addresses": addresses}
            return False
        if pod["status"].get("reason") == "OutOfpods":
            self.skipped[name] = "it runs as many pods as it may"
            self.full.append(name)
            return False
        self.problems[name] = why_not_started(pod)
        return bool(pod["status"].get("phase") != "Failed")

    def _make(self, node: str) -> bool:
        name = f"slipway-proof-{os.urandom(5).hex()}"
        try:
            body = pod_for(name, node, self._params["image"])
            self._client.apply(f"{PODS}/{name}", body, "slipway", f"making a pod for {node}")
        except ApiError as error:
            cause = "an admission webhook, policy or quota covers kube-system"
            self.problems[node] = f"The API refuses a pod for it: {error.cause}. Likely cause: {cause}."
            return False
        self._made.add(node)
        self.problems[node] = "A pod does not start on it: its kubelet has not taken it up."
        return True
