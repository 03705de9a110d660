"""What the API of a kubeadm or Kubespray cluster says of its Nodes, its kube-proxy and its DNS. Read-only."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from ...agents.api import Api, Refused, glance

Json = dict[str, Any]

CORE, APPS = "/api/v1/namespaces/kube-system", "/apis/apps/v1/namespaces/kube-system"
DNS_LABELS = {"k8s-app": "kube-dns"}
# Kubespray's, and that of Kubernetes' own addon.
AUTOSCALERS = ("dns-autoscaler", "kube-dns-autoscaler")
SECONDS = 20


def read(api: Api) -> Json:
    # Only these two: the rest of it is in the flags, and its `extraEnvs` may be secret.
    text = _data(api, "kubeadm-config").get("ClusterConfiguration", "")
    kubeadm = {
        key: re.search(rf"""(?m)^\s*{key}:[ \t]*["']?([^\s"']+)""", text)
        for key in ("controlPlaneEndpoint", "podSubnet")
    }
    proxy = _get(api, f"{APPS}/daemonsets/kube-proxy")
    return {
        "nodes": {each["metadata"]["name"]: _node(each) for each in _listed(api, "/api/v1/nodes")},
        "kubeadm": {key: found.group(1) for key, found in kubeadm.items() if found},
        "proxy": proxy and {"wanted": proxy.get("status", {}).get("desiredNumberScheduled", 0)},
        "dns": _dns(api),
    }


def _get(api: Api, path: str) -> Json | None:
    try:
        return dict(api.call("GET", path, seconds=SECONDS))
    except Refused as refusal:
        if refusal.status != 404:
            raise
    return None


def _listed(api: Api, path: str) -> Iterator[Json]:
    page = api.call("GET", f"{path}?limit=500", seconds=SECONDS)
    yield from page["items"]
    while token := page["metadata"].get("continue"):
        page = api.call("GET", f"{path}?limit=500&continue={quote(token)}", seconds=SECONDS)
        yield from page["items"]


def _data(api: Api, name: str) -> dict[str, str]:
    return dict((_get(api, f"{CORE}/configmaps/{name}") or {}).get("data") or {})


def _node(node: Json) -> Json:
    status = node.get("status", {})
    return {
        **glance(node),
        "addresses": [[each["type"], each["address"]] for each in status.get("addresses", ())],
        "runtime": status.get("nodeInfo", {}).get("containerRuntimeVersion", ""),
        "taints": [f"{each['key']}:{each['effect']}" for each in node.get("spec", {}).get("taints") or ()],
    }


def _dns(api: Api) -> Json:
    deployment = _get(api, f"{APPS}/deployments/coredns")
    budgets = _listed(api, "/apis/policy/v1/namespaces/kube-system/poddisruptionbudgets")
    scalers = _listed(api, "/apis/autoscaling/v2/namespaces/kube-system/horizontalpodautoscalers")
    return {
        "deployment": deployment and _deployment(deployment["spec"]),
        "files": _data(api, "coredns"),
        "services": {
            each["metadata"]["name"]: _service(each["spec"])
            for each in _listed(api, f"{CORE}/services")
            if (each["metadata"].get("labels") or {}).get("k8s-app") == "kube-dns"
        },
        "budgets": [each["metadata"]["name"] for each in budgets if _selects_dns(each["spec"].get("selector"))],
        "scalers": [
            each["metadata"]["name"] for each in scalers if each["spec"]["scaleTargetRef"]["name"] == "coredns"
        ],
        "autoscalers": [name for name in AUTOSCALERS if scales_dns(_get(api, f"{APPS}/deployments/{name}"))],
    }


def _service(spec: Json) -> Json:
    is_open = spec.get("type", "ClusterIP") != "ClusterIP" or bool(spec.get("externalIPs"))
    usual = {"internalTrafficPolicy": "Cluster", "trafficDistribution": None, "sessionAffinity": "None"}
    extras = [name for name, value in usual.items() if spec.get(name, value) != value]
    extras += [f"port {each['port']}" for each in spec.get("ports", ()) if each["port"] not in (53, 9153)]
    return {"address": spec.get("clusterIP", ""), "is_open": is_open, "extras": extras}


def scales_dns(deployment: Json | None) -> bool:
    containers = deployment["spec"]["template"]["spec"]["containers"] if deployment else []
    words = (word.lower() for each in containers for word in (*each.get("command", ()), *each.get("args", ())))
    return any(word.rpartition("=")[2] == "deployment/coredns" for word in words)


def _selects_dns(selector: Json | None) -> bool:
    if selector is None or not (selector.get("matchLabels") or {}).items() <= DNS_LABELS.items():
        return False
    return all(
        (DNS_LABELS.get(rule["key"]) in rule["values"] if rule.get("values") else rule["key"] in DNS_LABELS)
        == (rule["operator"] in ("In", "Exists"))
        for rule in selector.get("matchExpressions") or ()
    )


def _deployment(spec: Json) -> Json:
    pod = spec["template"]["spec"]
    main = next((each for each in pod["containers"] if each["name"] == "coredns"), pod["containers"][0])
    others = (each for each in (*pod["containers"], *pod.get("initContainers", ())) if each is not main)
    affinity = pod.get("affinity") or {}
    placement = {name: affinity.get(name) for name in ("nodeAffinity", "podAffinity")}
    placement["topologySpreadConstraints"] = pod.get("topologySpreadConstraints")
    return {
        "replicas": spec.get("replicas", 1),
        "selector": spec["selector"],
        "image": main["image"],
        "ports": {
            each.get("name", ""): f"{each['containerPort']}/{each['protocol']}" for each in main.get("ports", ())
        },
        "memory": main.get("resources", {}).get("limits", {}).get("memory", ""),
        "containers": [each["name"] for each in others],
        "volumes": [
            each["name"] for each in pod.get("volumes", ()) if each.get("configMap", {}).get("name") != "coredns"
        ],
        "host_network": bool(pod.get("hostNetwork")),
        "has_pull_secrets": bool(pod.get("imagePullSecrets")),
        "repels": bool(affinity.get("podAntiAffinity", {}).get("requiredDuringSchedulingIgnoredDuringExecution")),
        "placement": [name for name, rules in placement.items() if rules],
        "node_selector": pod.get("nodeSelector") or {},
        "tolerations": sorted({each.get("key", "every taint") for each in pod.get("tolerations", ())}),
    }
