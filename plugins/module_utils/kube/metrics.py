"""The Services by which Prometheus finds the programs on the hosts, and the roles that a scraper needs."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from ..agents.api import glance
from ..components.coredns import METRICS_PORT
from ..entry import Call
from ..scraping import TARGETS, Target
from .access import binding, cluster_role
from .api.client import Client
from .api.objects import Json, annotations_of
from .nodes.node_marks import ANNOTATION
from .sets.apply import reconcile_set

SET = "metrics"
LABEL = "slipway.k8s/metrics"
READER, GUARD = "slipway:metrics", "slipway:metrics-guard"
COREDNS = Target(METRICS_PORT, "coredns")
# The API's limit.
SLICE_SIZE = 1000


def publish(call: Call) -> Json:
    """`members` maps a program to its hosts, each as address -> the name of its Node, if it is one."""
    objects = []
    if call.params["exposed"]:
        nodes = _own_nodes(Client(call), call.params["leaving"]) if call.params["has_proxy"] else {}
        objects = all_objects({**call.params["members"], "kube-proxy": nodes})
    result = reconcile_set(call, SET, objects)
    # Prometheus still reads Endpoints by default, and to lose an object of this set is no news.
    noise = ("v1 Endpoints is deprecated", f"it has left the set {SET}")
    return {**result, "warnings": [each for each in result["warnings"] if not any(words in each for words in noise)]}


def _own_nodes(client: Client, leaving: Collection[str]) -> dict[str, str]:
    """From the API, since a join or a deletion surveys few hosts."""
    nodes = (node for node in client.items("/api/v1/nodes", "listing the nodes") if ANNOTATION in annotations_of(node))
    named = ((glance(node)["address"], node["metadata"]["name"]) for node in nodes)
    return {address: name for address, name in named if address and name not in leaving}


def all_objects(members: Mapping[str, Mapping[str, str]]) -> list[Json]:
    """Without CoreDNS among the members, its pods are selected."""
    objects = _roles()
    for program, target in {**TARGETS, "coredns": COREDNS}.items():
        if hosts := members.get(program):
            objects += [_service(program, target), *_endpoints(program, target, hosts)]
        elif program == "coredns":
            service = _service(program, target)
            service["spec"]["selector"] = {"k8s-app": "kube-dns"}
            objects.append(service)
    return objects


def _roles() -> list[Json]:
    rbac, verbs = "rbac.authorization.k8s.io", ["get", "list", "watch"]
    discovery = [
        {"apiGroups": [""], "resources": ["endpoints", "pods", "services"], "verbs": verbs},
        {"apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"], "verbs": verbs},
    ]
    return [
        cluster_role(READER, [{"nonResourceURLs": ["/metrics", "/metrics/slis"], "verbs": ["get"]}]),
        {"apiVersion": f"{rbac}/v1", "kind": "Role", "metadata": _metadata(READER, {}), "rules": discovery},
        # For the guards of hosts without kube-proxy.
        cluster_role(GUARD, [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["list", "watch"]}]),
        binding(GUARD, GUARD, {"apiGroup": rbac, "kind": "User", "name": GUARD}),
    ]


def _metadata(name: str, labels: Mapping[str, str]) -> Json:
    return {"name": name, "namespace": "kube-system", **({"labels": dict(labels)} if labels else {})}


def _name(program: str) -> str:
    return f"slipway-{program}"


def _labels(program: str, target: Target) -> dict[str, str]:
    return {LABEL: program, "jobLabel": target.job}


def _ports(target: Target) -> list[Json]:
    name = "https-metrics" if target.authenticates else "http-metrics"
    return [{"name": name, "port": target.port, "protocol": "TCP"}]


def _service(program: str, target: Target) -> Json:
    metadata = _metadata(_name(program), _labels(program, target))
    # Without a selector it would get both families, and could then never gain one.
    spec = {"clusterIP": "None", "ipFamilyPolicy": "SingleStack", "ports": _ports(target)}
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}


def _endpoints(program: str, target: Target, hosts: Mapping[str, str]) -> Iterator[Json]:
    """In both forms. A host that is down stays ready, so that Prometheus reports it as down."""
    name, labels = _name(program), _labels(program, target)
    places = [(address, {"nodeName": node} if node else {}) for address, node in sorted(hosts.items())]
    yield {
        "apiVersion": "v1",
        "kind": "Endpoints",
        "metadata": _metadata(name, {**labels, "endpointslice.kubernetes.io/skip-mirror": "true"}),
        "subsets": [{"addresses": [{"ip": address, **node} for address, node in places], "ports": _ports(target)}],
    }
    owner = {"kubernetes.io/service-name": name, "endpointslice.kubernetes.io/managed-by": "slipway.k8s"}
    for number, start in enumerate(range(0, len(places), SLICE_SIZE), 1):
        yield {
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": _metadata(f"{name}-{number}", {**labels, **owner}),
            "addressType": "IPv6" if ":" in places[0][0] else "IPv4",
            "endpoints": [
                {"addresses": [address], "conditions": {"ready": True}, **node}
                for address, node in places[start : start + SLICE_SIZE]
            ],
            "ports": _ports(target),
        }
