"""The API objects of cluster DNS, for CoreDNS on the hosts or in pods."""

from __future__ import annotations

import hashlib
import ipaddress
from collections.abc import Collection, Sequence

from ..components.coredns import METRICS_PORT, POD_PORT
from ..errors import SlipwayError
from .access import DNS_RULES, binding, cluster_role
from .api.objects import Json

SET = "coredns"
SERVICE = "kube-dns"
_LABELS = {"k8s-app": "kube-dns"}


def service_objects(
    service_ip: str, endpoints: list[str], *, port: int, down: Collection[str] = (), name: str = SERVICE
) -> list[Json]:
    """A Service without a selector, in front of CoreDNS at these host addresses."""
    family = _family(service_ip)
    for address in endpoints:
        if _family(address) != family:
            raise SlipwayError(f"The DNS host {address} is not an {family} address, as the Service's {service_ip} is.")
    labels = {"kubernetes.io/service-name": name, "endpointslice.kubernetes.io/managed-by": "slipway.k8s"}
    hosts: Json = {
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": metadata("kube-dns-hosts", labels),
        "addressType": family,
        "endpoints": [
            {"addresses": [address], "conditions": {"ready": address not in down}} for address in sorted(set(endpoints))
        ],
        "ports": _ports("port", port),
    }
    return [_service(name, service_ip, [each["port"] for each in hosts["ports"]]), hosts]


def account_objects() -> dict[str, Json]:
    """The pods' identity and rights, by their paths in the API."""
    role, rbac = "slipway:coredns-pods", "/apis/rbac.authorization.k8s.io/v1"
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata("coredns")}
    subject = {"kind": "ServiceAccount", "name": "coredns", "namespace": "kube-system"}
    return {
        "/api/v1/namespaces/kube-system/serviceaccounts/coredns": account,
        f"{rbac}/clusterroles/{role}": cluster_role(role, DNS_RULES),
        f"{rbac}/clusterrolebindings/{role}": binding(role, role, subject),
    }


def pod_objects(
    service_ip: str, image: str, replicas: int, corefile: str, *, port: int = POD_PORT, name: str = SERVICE
) -> list[Json]:
    """The Corefile must serve DNS on `port`, `health` on 8080, `ready` on 8181 and `prometheus` on 9153."""
    # Its targets are names, so that the old pods and the new both serve while the port changes.
    service = _service(name, service_ip, [each["name"] for each in _ports("port", port)])
    service["spec"]["selector"] = _LABELS
    digest = hashlib.sha256(corefile.encode()).hexdigest()
    return [
        *account_objects().values(),
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata("coredns"), "data": {"Corefile": corefile}},
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": metadata("coredns"),
            "spec": {
                "replicas": replicas,
                "selector": {"matchLabels": _LABELS},
                "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
                "template": {
                    "metadata": {"labels": _LABELS, "annotations": {"slipway.k8s/corefile-sha256": digest}},
                    "spec": pod_spec(image, port),
                },
            },
        },
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": metadata("coredns"),
            # Unlike minAvailable, this lets a lone replica go; a broken one can always go.
            "spec": {
                "selector": {"matchLabels": _LABELS},
                "maxUnavailable": 1,
                "unhealthyPodEvictionPolicy": "AlwaysAllow",
            },
        },
        service,
    ]


def pod_spec(image: str, port: int) -> Json:
    container = {
        "name": "coredns",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "args": ["-conf", "/etc/coredns/Corefile"],
        "ports": _ports("containerPort", port),
        "resources": {"requests": {"cpu": "100m", "memory": "70Mi"}, "limits": {"memory": "512Mi"}},
        "livenessProbe": {"httpGet": {"path": "/health", "port": 8080}, "timeoutSeconds": 5, "failureThreshold": 6},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8181}, "timeoutSeconds": 2, "periodSeconds": 2},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            # The official binary carries this file capability, and cannot be executed without it on any port.
            "capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]},
        },
        "volumeMounts": [{"name": "config", "mountPath": "/etc/coredns", "readOnly": True}],
    }
    # A build of CoreDNS without the file capability could not listen there.
    low_port = {"sysctls": [{"name": "net.ipv4.ip_unprivileged_port_start", "value": str(port)}]} if port < 1024 else {}
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": _LABELS}}
    return {
        "serviceAccountName": "coredns",
        "priorityClassName": "system-cluster-critical",
        "dnsPolicy": "Default",
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [
            {"key": "node-role.kubernetes.io/control-plane", "operator": "Exists", "effect": "NoSchedule"},
            {"key": "CriticalAddonsOnly", "operator": "Exists"},
        ],
        # Only preferred: an evicted replica must find a place even when every other node has one.
        "affinity": {
            "podAntiAffinity": {
                "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": apart}]
            }
        },
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 65532,
            "runAsGroup": 65532,
            "seccompProfile": {"type": "RuntimeDefault"},
            **low_port,
        },
        "containers": [container],
        "volumes": [{"name": "config", "configMap": {"name": "coredns"}}],
    }


def _service(name: str, service_ip: str, targets: Sequence[int | str]) -> Json:
    ports = [{**port, "targetPort": target} for port, target in zip(_ports("port", 53), targets)]
    labels = {"kubernetes.io/cluster-service": "true", "kubernetes.io/name": "CoreDNS"}
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": metadata(name, labels),
        "spec": {"clusterIP": service_ip, "ports": ports},
    }


def _ports(key: str, dns_port: int) -> list[Json]:
    ports = (("dns", "UDP", dns_port), ("dns-tcp", "TCP", dns_port), ("metrics", "TCP", METRICS_PORT))
    return [{"name": name, "protocol": protocol, key: number} for name, protocol, number in ports]


def metadata(name: str, labels: dict[str, str] | None = None) -> Json:
    return {"name": name, "namespace": "kube-system", "labels": {**_LABELS, **(labels or {})}}


def _family(address: str) -> str:
    try:
        return f"IPv{ipaddress.ip_address(address).version}"
    except ValueError:
        raise SlipwayError(f"'{address}' is not an IP address.") from None
