"""kubeadm's DaemonSet of kube-proxy, which gives way to Slipway's unit node by node."""

from __future__ import annotations

import copy
import json

from ..api.changes import Changes, some_of
from ..api.client import Client
from ..api.objects import Json, annotations_of
from ..api.readiness import pod_selector

# On the nodes that have moved.
LABEL = "slipway.k8s/adopted"
# On the DaemonSet, while it avoids those: the update strategy that it had.
STRATEGY = "slipway.k8s/update-strategy"
PATH = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy"
TITLE = "DaemonSet kube-system/kube-proxy"
_AVOIDING = {"key": LABEL, "operator": "DoesNotExist"}
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def spare(client: Client, changes: Changes) -> None:
    if (live := client.get(PATH, f"reading {TITLE}")) and client.amend(PATH, live, sparing, f"changing {TITLE}"):
        changes.note("update", f"{TITLE}, to avoid the nodes that have moved")


def give_back(client: Client, changes: Changes) -> None:
    unlabel(client, changes)
    if (live := client.get(PATH, f"reading {TITLE}")) and client.amend(PATH, live, unsparing, f"changing {TITLE}"):
        changes.note("update", f"{TITLE}, to run on all nodes again")


def retire(client: Client, changes: Changes) -> None:
    """The labels go last, or its pods would come back."""
    if live := client.get(PATH, f"reading {TITLE}"):
        client.delete(PATH, live, f"deleting {TITLE}")
        changes.note("delete", TITLE)
        # After a restore the kubelets start next, and must not find these before the garbage collector does.
        if (selector := pod_selector(live)) and not client.dry_run:
            pods = "/api/v1/namespaces/kube-system/pods"
            for pod in list(client.items(pods, "listing kube-proxy's pods", labelSelector=selector)):
                if any(owner["uid"] == live["metadata"]["uid"] for owner in pod["metadata"].get("ownerReferences", [])):
                    client.delete(f"{pods}/{pod['metadata']['name']}", pod, "deleting kube-proxy's pods")
    unlabel(client, changes)


def unlabel(client: Client, changes: Changes) -> None:
    nodes = list(client.for_metadata().items("/api/v1/nodes", "listing nodes", labelSelector=LABEL))
    for node in nodes:
        name = node["metadata"]["name"]
        client.amend(
            f"/api/v1/nodes/{name}", node, lambda _node: {"metadata": {"labels": {LABEL: None}}}, f"labelling {name}"
        )
    if nodes:
        changes.note("remove", f"the label {LABEL} from {some_of([node['metadata']['name'] for node in nodes])}")


def sparing(live: Json) -> Json | None:
    """With OnDelete, the changed template restarts no pod. A node need match only one term, so each gets the rule."""
    terms = _terms(live)
    wanted = copy.deepcopy(terms) or [{"matchExpressions": []}]
    # An empty term matches no node, and would match most with the rule.
    for term in filter(None, wanted):
        if _AVOIDING not in term.setdefault("matchExpressions", []):
            term["matchExpressions"].append(_AVOIDING)
    strategy = live["spec"]["updateStrategy"]
    if wanted == terms and strategy["type"] == "OnDelete":
        return None
    affinity = {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": wanted}}}
    memory = annotations_of(live).get(STRATEGY) or json.dumps(strategy)
    return _patch(memory, {"type": "OnDelete", "rollingUpdate": None}, affinity)


def unsparing(live: Json) -> Json | None:
    """Takes out only the rule, so that the operator's changes in the meantime stay."""
    if STRATEGY not in annotations_of(live):
        return None
    rest = (
        _filled({**term, "matchExpressions": [each for each in term.get("matchExpressions", []) if each != _AVOIDING]})
        for term in _terms(live)
    )
    terms = [term for term in rest if term]
    affinity = _affinity(live)
    of_nodes = {**affinity.get("nodeAffinity", {}), _REQUIRED: {"nodeSelectorTerms": terms} if terms else None}
    # An empty map that stayed would make another template, and so replace every pod.
    affinity = {**affinity, "nodeAffinity": of_nodes if _filled(of_nodes) else None}
    return _patch(None, json.loads(annotations_of(live)[STRATEGY]), affinity if _filled(affinity) else None)


def _affinity(live: Json) -> Json:
    return live["spec"]["template"]["spec"].get("affinity") or {}


def _terms(live: Json) -> list[Json]:
    return _affinity(live).get("nodeAffinity", {}).get(_REQUIRED, {}).get("nodeSelectorTerms") or []


def _filled(mapping: Json) -> Json:
    return {key: value for key, value in mapping.items() if value}


def _patch(memory: str | None, strategy: Json, affinity: Json | None) -> Json:
    spec = {"updateStrategy": strategy, "template": {"spec": {"affinity": affinity}}}
    return {"metadata": {"annotations": {STRATEGY: memory}}, "spec": spec}
