"""The steps that are done once for the whole cluster. Those on the API compare for themselves."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils.components import coredns, layout
from ..pki import authority
from ..settings.inventory import CONTROL_PLANE, ETCD
from . import deliveries, resolvers, specs
from .deliveries import Controller
from .host_steps import Step
from .model import Cluster, Host


def working(hosts: list[Host], component: str) -> list[Host]:
    """Those that serve now, then those that this run will bring to serve."""
    able = [host for host in hosts if host.serves(component) or (host.survey and host.selected)]
    return sorted(able, key=lambda host: not host.serves(component))


def steps_for(
    cluster: Cluster, host_steps: Mapping[str, Mapping[str, Step]], controller: Controller, servers: list[Host]
) -> dict[str, Step]:
    """`servers` are the API servers that will answer. Only check mode can have none."""
    settings = cluster.settings
    credentials = [steps["credentials"].arguments for steps in host_steps.values() if "credentials" in steps]
    has_network = settings.network != "none"
    steps = {}
    if any(each["copies"] or each["leaves"] or each["bootstrap_endpoint"] for each in credentials):
        steps["authority"] = Step({"paths": authority.paths(cluster.manages_etcd), "create": not cluster.key_holders})
    if servers:
        steps.update(
            api_access=Step(_api_access(cluster, servers, controller)),
            kube_client=Step({}),
            cluster_access=Step({}),
            nodes=Step({**_nodes(cluster, controller), "wait_ready": has_network}, separable=True),
            dns=Step({**vars(_dns(cluster)), "wait": has_network}),
            addons=Step({"prune_protected": settings.addons_prune_protected}, separable=True),
        )
        if any(each["bootstrap_endpoint"] for each in credentials):
            steps["bootstrap_token"] = Step({})
    if not controller.check_mode:
        steps["verify"] = Step(_verify(cluster))
    return steps


def _api_access(cluster: Cluster, servers: list[Host], controller: Controller) -> dict[str, object]:
    name = cluster.settings.cluster_name
    ordered = [*servers, *(host for host in cluster.having(CONTROL_PLANE) if host not in servers)]
    direct = [[f"{name}-{host.node_name}", layout.url(host.address, layout.API_PORT)] for host in ordered]
    return {
        "mode": cluster.settings.api_access,
        "cluster_name": name,
        "output_dir": controller.output_dir,
        "server": direct[0][1],
        "servers": [[name, layout.url(*cluster.shared_endpoint) if cluster.shared_endpoint else direct[0][1]], *direct],
        "host_has_client": "kube-client" in servers[0].seen.host.ledger,
    }


def _nodes(cluster: Cluster, controller: Controller) -> dict[str, object]:
    serving = layout.KUBELET_SERVING_CERTIFICATE
    nodes = {
        host.name: {
            "name": host.node_name,
            "address": host.address,
            "labels": specs.labels(host),
            "taints": specs.taints(host),
            "needs_serving_certificate": deliveries.kubelet_lacks(cluster, host, serving, controller.now),
        }
        for host in cluster.surveyed
        if host.is_node and host.selected
    }
    return {"nodes": nodes, "known": [host.node_name for host in cluster.hosts.values() if host.listed_roles]}


def _dns(cluster: Cluster) -> coredns.Spec:
    settings = cluster.settings
    return coredns.Spec(
        mode="service" if settings.dns_mode == "binary" else "pod",
        domain=settings.dns_domain,
        upstreams=resolvers.shared_upstreams(cluster),
        servers=[host.address for host in cluster.having(CONTROL_PLANE)],
        service_address=cluster.dns_address,
        image=settings.coredns_image or f"registry.k8s.io/coredns/coredns:v{cluster.versions['coredns']}",
        replicas=settings.dns_replicas,
    )


def _verify(cluster: Cluster) -> dict[str, object]:
    settings = cluster.settings
    servers = working(cluster.having(CONTROL_PLANE), "kube-apiserver")
    dns_can_run = settings.dns_mode == "binary" or settings.network != "none"
    return {
        "etcd_endpoints": specs.etcd_urls(working(cluster.having(ETCD), "etcd")),
        "api_servers": [host.address for host in servers],
        # A host outside --limit gets a new name only in its own run.
        "names": cluster.api_names if all(host.selected for host in servers) else [],
        "endpoint": cluster.endpoint,
        "dns_address": cluster.dns_address if dns_can_run else "",
        "dns_name": f"kubernetes.default.svc.{settings.dns_domain}",
    }
