"""The steps that are done once for the whole cluster. Those on the API compare for themselves."""

from __future__ import annotations

import functools
from collections.abc import Collection

from ....module_utils import layout
from ....module_utils.agents.revocations import fingerprint
from ....module_utils.components import coredns, kube_client, renewal, yurthub
from ...artifacts.version_table import COREDNS_REPOSITORY
from ...settings.roles import CONTROL_PLANE, ETCD
from ..model import resolvers
from ..model.cluster import Cluster, Host
from ..model.identities import OF_A_NODE
from ..model.serving import api_servers, working
from ..plan import Controller, Plan, Work
from ..specs import deliveries, dns_specs, host_specs, member_specs, metrics_specs, renewal_specs, runtime_specs
from . import edge_steps, policy_steps

# Those with which a node's programs come to the API.
NODE_CERTIFICATES = (
    layout.KUBELET_CLIENT_CERTIFICATE,
    layout.HUB_CLIENT_CERTIFICATE,
    *map(layout.certificate, OF_A_NODE),
)


def add_api_access(plan: Plan, servers: list[Host], output_dir: str, best_effort: bool = False) -> None:
    """The kubeconfig is written to `output_dir`, if there is one."""
    plan.cluster_steps["api_access"] = Work(_api_access(plan.cluster, servers, output_dir), best_effort=best_effort)
    plan.cluster_steps["kube_client"] = Work({}, best_effort=best_effort, owns=kube_client.NAMES)
    plan.assign(api_server=servers[:1], api_runner=servers[:1])


def add_api_steps(plan: Plan, controller: Controller, names: Collection[str]) -> None:
    cluster = plan.cluster
    servers = api_servers(cluster, controller.check_mode)
    if not servers:
        return
    add_api_access(plan, servers, controller.output_dir)
    has_network = cluster.settings.network != "none"
    compare = functools.partial(Work, can_wait=cluster.formed)
    steps = {
        "nodes": compare({**_nodes(plan, controller), "wait_ready": has_network}, separable=True),
        "dns": compare({**vars(_dns(cluster)), "wait": has_network}),
        "addons": Work({"prune_protected": cluster.settings.addons_prune_protected}, separable=True, can_wait=True),
        **({} if controller.check_mode else {"verify": Work(_verify(cluster), can_wait=True)}),
    }
    if cluster.settings.network not in ("bridge", "existing", "none"):
        waits = _awaits_network(cluster, controller)
        steps["network_objects"] = compare({"name": "slipway-network", "wait": waits}, separable=waits)
        is_starting = not all(host.serves("kubelet") for host in cluster.surveyed if host.is_node and host.selected)
        plan.network_follows_kubelets = controller.network_has_chart and is_starting
    plan.cluster_steps.update({name: step for name, step in steps.items() if name in names})
    if "nodes" in names and (handlers := runtime_specs.handlers(cluster)):
        changing = [host for host in handlers if "runtime" in plan.host_steps.get(host, ())]
        plan.cluster_steps["runtime_classes"] = compare({"nodes": handlers, "changing": changing}, separable=True)
    if "metrics_services" in names:
        metrics_specs.add_services(plan)
    if "policy_warning" in names:
        policy_steps.add_warning(plan)
    # Whenever a node may get a certificate, since that is refused under a once deleted name until it is on record.
    may_issue = any("credentials" in own for own in plan.host_steps.values())
    if "cluster_access" in names or may_issue or _begins_renewals(plan):
        plan.cluster_steps["cluster_access"] = Work({"nodes": _holdings(plan), "readmit": "nodes" in names})


def _begins_renewals(plan: Plan) -> bool:
    """On a cluster of an earlier release. The service can do nothing without its grants and Leases."""
    hosts = (plan.hosts[name] for name, own in plan.host_steps.items() if "renewal" in own)
    return any(renewal.NAME not in host.seen.host.ledger for host in hosts)


def _awaits_network(cluster: Cluster, controller: Controller) -> bool:
    """The proof must meet the network's new pods. Where all nodes are up, those can be awaited."""
    nodes = [host for host in cluster.hosts.values() if host.is_node]
    digest = "" if controller.check_mode else controller.network_digest
    changes = any(host.survey and host.selected and digest not in ("", host.seen.proved_network) for host in nodes)
    # Helm takes back what does not become ready, and a network's pods may need the DNS that follows Ready nodes.
    is_up = all((cluster.nodes or {}).get(host.node_name, {}).get("ready") for host in nodes)
    return changes and all(host.serves("kubelet") for host in nodes) and (is_up or not controller.network_has_chart)


def contexts(cluster: Cluster, servers: list[Host]) -> list[list[str]]:
    """A kubeconfig's names and URLs: the cluster's, then each control-plane host's, with `servers` first."""
    name = cluster.settings.cluster_name
    ordered = {host.name: host for host in (*servers, *cluster.having(CONTROL_PLANE))}.values()
    direct = [[f"{name}-{host.node_name}", layout.url(host.address, layout.API_PORT)] for host in ordered]
    return [[name, layout.url(*cluster.shared_endpoint) if cluster.shared_endpoint else direct[0][1]], *direct]


def _api_access(cluster: Cluster, servers: list[Host], output_dir: str) -> dict[str, object]:
    return {
        "mode": cluster.settings.api_access,
        "cluster_name": cluster.settings.cluster_name,
        "output_dir": output_dir,
        "server": layout.url(servers[0].address, layout.API_PORT),
        "servers": contexts(cluster, servers),
        "life": cluster.settings.certificate_life,
        "anew": cluster.restoring,
        "host_has_client": "kube-client" in servers[0].seen.host.ledger,
    }


def _holdings(plan: Plan) -> dict[str, object]:
    """By host, so that the certificates that this run signs can be added."""
    return {
        host.name: {
            "name": host.node_name,
            "certificates": [
                fingerprint(pem) for path, pem in host.seen.certificates.items() if path in NODE_CERTIFICATES
            ],
            "has_hub": bool(host.yurt_mode or host.seen.host.ledger.keys() & yurthub.NAMES),
            "grant": renewal_specs.grant(plan.cluster, host, plan.host_steps.get(host.name, {})),
        }
        for host in plan.cluster.surveyed
        if host.roles and host.selected
    }


def _nodes(plan: Plan, controller: Controller) -> dict[str, object]:
    cluster = plan.cluster
    serving = layout.KUBELET_SERVING_CERTIFICATE
    nodes = {
        host.name: {
            "name": host.node_name,
            "address": host.address,
            "second_address": host.second_address,
            "wait_ready": edge_steps.HUB_STEPS.isdisjoint(plan.host_steps.get(host.name, {})),
            "labels": host_specs.labels(host),
            "taints": host_specs.taints(host),
            "keep": [kind for kind in ("labels", "taints") if f"node_{kind}" not in host.given],
            "needs_serving_certificate": deliveries.kubelet_must_ask(cluster, host, serving, controller.now),
        }
        for host in cluster.surveyed
        if host.is_node and host.selected
    }
    return {"nodes": nodes, "known": [host.node_name for host in cluster.hosts.values() if host.listed_roles]}


def dns_image(cluster: Cluster) -> str:
    return cluster.settings.coredns_image or f"{COREDNS_REPOSITORY}:v{cluster.versions['coredns']}"


def _dns(cluster: Cluster) -> coredns.Spec:
    settings = cluster.settings
    return coredns.Spec(
        mode="service" if settings.dns_mode == "binary" else "pod",
        **dns_specs.published(cluster),
        upstreams=resolvers.shared_upstreams(cluster),
        servers=[host.address for host in cluster.having(CONTROL_PLANE)],
        image=dns_image(cluster),
        replicas=settings.dns_replicas,
    )


def _verify(cluster: Cluster) -> dict[str, object]:
    settings = cluster.settings
    servers = working(cluster.having(CONTROL_PLANE), "kube-apiserver")
    dns_can_run = settings.network != "none" or (settings.dns_mode == "binary" and settings.proxy_mode != "none")
    return {
        "etcd_endpoints": member_specs.etcd_urls(working(cluster.having(ETCD), "etcd")),
        "api_servers": [host.address for host in servers],
        # A host outside --limit gets a new name only in its own run.
        "names": cluster.api_names if all(host.selected for host in servers) else [],
        "endpoint": cluster.endpoint,
        "dns_address": cluster.dns_address if dns_can_run else "",
        "dns_name": f"kubernetes.default.svc.{settings.dns_domain}",
    }
