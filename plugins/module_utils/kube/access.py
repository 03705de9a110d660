"""The permissions of the identities that Slipway issues."""

from __future__ import annotations

from .api.objects import Json

SET = "slipway-access"
BOOTSTRAP_GROUP = "system:bootstrappers:slipway"
_RBAC = "rbac.authorization.k8s.io"
_CSR_ROLE = "system:certificates.k8s.io:certificatesigningrequests"


def _watching(group: str, *resources: str) -> Json:
    return {"apiGroups": [group], "resources": list(resources), "verbs": ["list", "watch"]}


DNS_RULES = [
    _watching("", "endpoints", "namespaces", "pods", "services"),
    _watching("discovery.k8s.io", "endpointslices"),
]


POLICY_RULES = [
    # It waits for its lists of Services and their endpoints, though it uses neither for policies.
    _watching("", "namespaces", "nodes", "pods", "services"),
    _watching("discovery.k8s.io", "endpointslices"),
    _watching("networking.k8s.io", "networkpolicies"),
    {"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]},
]


def access_objects() -> list[Json]:
    """system:kube-proxy is absent because Kubernetes binds it by itself."""
    return [
        binding("slipway:kubelet-api", "system:kubelet-api-admin", subject("User", "kube-apiserver-kubelet-client")),
        # Its guard follows the nodes.
        cluster_role("slipway:coredns", [*DNS_RULES, _watching("", "nodes")]),
        binding("slipway:coredns", "slipway:coredns", subject("User", "slipway:coredns")),
        cluster_role("slipway:routes", [_watching("", "nodes")]),
        binding("slipway:routes", "slipway:routes", subject("User", "slipway:routes")),
        cluster_role("slipway:kube-router", POLICY_RULES),
        binding("slipway:kube-router", "slipway:kube-router", subject("User", "slipway:kube-router")),
        *_dns_endpoints_role(subject("User", "slipway:dns-endpoints")),
        binding("slipway:node-bootstrap", "system:node-bootstrapper", subject("Group", BOOTSTRAP_GROUP)),
        binding("slipway:node-client-approval", f"{_CSR_ROLE}:nodeclient", subject("Group", BOOTSTRAP_GROUP)),
        binding("slipway:node-client-renewal", f"{_CSR_ROLE}:selfnodeclient", subject("Group", "system:nodes")),
    ]


def subject(kind: str, name: str) -> Json:
    return {"apiGroup": _RBAC, "kind": kind, "name": name}


def _dns_endpoints_role(user: Json) -> list[Json]:
    rule = {
        "apiGroups": ["discovery.k8s.io"],
        "resources": ["endpointslices"],
        "resourceNames": ["kube-dns-hosts"],
        "verbs": ["get", "patch"],
    }
    return role("slipway:dns-endpoints", "kube-system", [rule], user)


def role(name: str, namespace: str, rules: list[Json], *subjects: Json) -> list[Json]:
    """With its binding."""
    metadata = {"name": name, "namespace": namespace}
    reference = {"apiGroup": _RBAC, "kind": "Role", "name": metadata["name"]}
    common = {"apiVersion": f"{_RBAC}/v1", "metadata": metadata}
    return [
        {**common, "kind": "Role", "rules": rules},
        {**common, "kind": "RoleBinding", "roleRef": reference, "subjects": list(subjects)},
    ]


def cluster_role(name: str, rules: list[Json]) -> Json:
    return {"apiVersion": f"{_RBAC}/v1", "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules}


def binding(name: str, role: str, subject: Json) -> Json:
    return {
        "apiVersion": f"{_RBAC}/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name},
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": role},
        "subjects": [subject],
    }
