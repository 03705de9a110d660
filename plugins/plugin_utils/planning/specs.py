"""Each host's slice of the model: the spec of every step that its roles call for."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...module_utils import layout
from ...module_utils.components import (
    backup_schedule,
    control_plane,
    coredns,
    etcd,
    kubelet_redirect,
    loadbalance,
    network,
    preparation,
    yurthub,
)
from ...module_utils.components import worker as node_agents
from ..pki import authority
from ..settings.roles import CONTROL_PLANE, ETCD, LOADBALANCE, WORKER
from . import anonymous, named_files, resolvers, site_specs, unset
from .model import Cluster, Host
from .plan import Controller
from .slices import Slice, common_slice, slice_of

CONTROL_PLANE_ROLE = "node-role.kubernetes.io/control-plane"


def slices(cluster: Cluster, host: Host, controller: Controller) -> list[Slice]:
    own = [*_members(cluster, host, controller), *(_node(cluster, host, controller) if host.is_node else ())]
    components = [component for each in own for component in each.components]
    software = site_specs.software(cluster, host, controller, components)
    return [software, site_specs.firewall(cluster, host, components), *own]


def _members(cluster: Cluster, host: Host, controller: Controller) -> Iterator[Slice]:
    if ETCD in host.roles:
        yield slice_of("etcd", etcd, _etcd(cluster, host))
    if LOADBALANCE in host.roles:
        balancer = _balancer(cluster, host)
        yield Slice("loadbalance", vars(balancer), loadbalance.components(balancer), loadbalance.names(local=False))
    if CONTROL_PLANE in host.roles:
        yield slice_of("control_plane", control_plane, _control_plane(cluster, host, controller))
        if cluster.settings.dns_mode == "binary":
            yield slice_of("coredns", coredns, _coredns(cluster, host))
        if cluster.settings.backup_schedule:
            yield slice_of("backup_schedule", backup_schedule, _backup_schedule(cluster, host))
        elif not unset.schedule(cluster, host):
            yield Slice("backup_schedule", {"state": "absent"}, [], backup_schedule.NAMES)


def _node(cluster: Cluster, host: Host, controller: Controller) -> Iterator[Slice]:
    yield common_slice("preparation", preparation, _preparation(cluster, host))
    yield site_specs.runtime(cluster, host, controller)
    if cluster.uses_local_proxy:
        port, arguments = layout.LOCAL_PROXY_PORT, host.settings.haproxy_args
        identity = anonymous.check_identity(cluster, host, "local-proxy")
        proxy = loadbalance.Spec(_backends(cluster), True, port, extra_args=arguments, **identity)
        yield common_slice("local_proxy", loadbalance, proxy, loadbalance.names(local=True))
    is_edge = host.yurt_mode == "edge"
    yield _agents("worker", _worker(cluster, host, "kubelet" if is_edge else ""))
    if cluster.settings.network == "bridge":
        # On an edge node after the hub, so that one that fails changes nothing for the pods.
        yield slice_of("edge_network" if is_edge else "network", network, _network(cluster, host))
    if host.yurt_mode:
        yield from hub_slices(cluster, host, _api_urls(cluster), node_agents.STATIC_PODS)
    if is_edge:
        yield _agents("edge_proxy", _worker(cluster, host, "kube-proxy"))
        yield slice_of("edge_dns", coredns, _edge_dns(cluster, host))


def _agents(step: str, spec: node_agents.Spec) -> Slice:
    return Slice(step, vars(spec), node_agents.components(spec), node_agents.names(spec.only))


def hub_slices(cluster: Cluster, host: Host, servers: list[str], static_pod_dir: str) -> Iterator[Slice]:
    settings = host.settings
    version = "" if cluster.changes_versions or cluster.settings.yurthub_version else host.seen.version_of("yurthub")
    version = version or cluster.versions["yurthub"]
    hub = yurthub.Spec(
        node_name=host.node_name,
        address=host.address,
        servers=settings.yurthub_servers or servers,
        version=version,
        mode=host.yurt_mode,
        pool=settings.yurt_pool,
        form=settings.yurthub_form,
        image=hub_image(host, version),
        bootstrap=settings.yurthub_bootstrap,
        # Its address is IPv4.
        dummy_interface=host.seen.facts.has_dummy_links and ":" not in host.address,
        static_pod_dir=static_pod_dir,
        ready_seconds=round(settings.yurthub_timeout),
        extra_args=settings.yurthub_args,
    )
    yield slice_of("yurthub", yurthub, hub)
    arguments = {
        "node_name": host.node_name,
        "ready_seconds": hub.ready_seconds,
        "wait_ready": cluster.settings.network != "none",
    }
    yield Slice("kubelet_redirect", arguments, [kubelet_redirect.component()], (kubelet_redirect.NAME,))


def hub_image(host: Host, version: str) -> str:
    return host.settings.yurthub_image or f"docker.io/openyurt/yurthub:v{version}"


def _api_urls(cluster: Cluster) -> list[str]:
    """From another network, the shared endpoint may be the only one in reach."""
    shared = [layout.url(*cluster.shared_endpoint)] if cluster.shared_endpoint else []
    return list(dict.fromkeys([*shared, *(layout.url(each, layout.API_PORT) for each in _backends(cluster).values())]))


def _preparation(cluster: Cluster, host: Host) -> preparation.Spec:
    # iptables in either mode: the CNI plugins use it.
    packages = sorted({"iptables", cluster.settings.proxy_mode})
    ipv6 = ":" in cluster.settings.pod_cidr
    advertised = {route["interface"] for route in host.seen.facts.routes if ipv6 and route["protocol"] == "ra"}
    return preparation.Spec(packages, host.settings.disable_swap, ipv6, sorted(advertised - {""}))


def _etcd(cluster: Cluster, host: Host) -> etcd.Spec:
    return etcd.Spec(
        name=host.node_name,
        members={member.node_name: member.address for member in cluster.having(ETCD)},
        version=cluster.version_on(host, "etcd"),
        bootstrap=not cluster.formed,
        cluster_token=cluster.id,
        serves_api=host.serves("kube-apiserver") and host.serves("etcd"),
        extra_args=host.settings.etcd_args,
    )


def _backends(cluster: Cluster) -> dict[str, str]:
    return {server.node_name: server.address for server in cluster.having(CONTROL_PLANE)}


def _others(cluster: Cluster, host: Host, role: str) -> list[str]:
    return [other.address for other in cluster.having(role) if other is not host]


def _balancer(cluster: Cluster, host: Host) -> loadbalance.Spec:
    return loadbalance.Spec(
        backends=_backends(cluster),
        port=cluster.settings.loadbalancer_port,
        virtual_ip=cluster.settings.virtual_ip,
        address=host.address,
        interface=(host.link() or {})["interface"],
        peers=_others(cluster, host, LOADBALANCE),
        router_id=cluster.settings.virtual_router_id,
        extra_args=host.settings.haproxy_args,
        keepalived_args=host.settings.keepalived_args,
        **anonymous.check_identity(cluster, host, "haproxy"),
    )


def _balancer_urls(cluster: Cluster, host: Host) -> list[str]:
    """Those that will be up by an API server's turn. A first start has nothing to go back to, and is verified later."""
    if "kube-apiserver" not in host.seen.host.ledger:
        return []
    if cluster.uses_local_proxy:
        return [cluster.endpoint]
    up = [each for each in cluster.having(LOADBALANCE) if each.serves("haproxy") or (each.survey and each.selected)]
    addresses = dict.fromkeys(cluster.settings.virtual_ip or each.address for each in up)
    return [layout.url(address, cluster.settings.loadbalancer_port) for address in addresses]


def etcd_urls(members: list[Host]) -> list[str]:
    return [layout.url(member.address, layout.ETCD_CLIENT_PORT) for member in members]


def _control_plane(cluster: Cluster, host: Host, controller: Controller) -> control_plane.Spec:
    # Beside a member, only that one: a dead host then stalls no other host's API server.
    members = [host] if ETCD in host.roles else cluster.having(ETCD)
    return control_plane.Spec(
        version=cluster.version_on(host, "kube-apiserver"),
        address=host.address,
        endpoint=cluster.endpoint,
        etcd_endpoints=cluster.settings.etcd_endpoints or etcd_urls(members),
        pod_cidr=cluster.settings.pod_cidr,
        service_cidr=cluster.settings.service_cidr,
        node_prefix=cluster.settings.node_prefix,
        node_prefix_ipv6=cluster.settings.node_prefix_ipv6,
        certificate_seconds=round(cluster.settings.certificate_life),
        cluster_name=cluster.settings.cluster_name,
        dns_domain=cluster.settings.dns_domain,
        peers=_others(cluster, host, CONTROL_PLANE),
        balancers=_balancer_urls(cluster, host),
        node_name=host.node_name,
        referred=named_files.referred(host, controller.payload.get(host.name, [])),
        apiserver_args=host.settings.apiserver_args,
        controller_manager_args=host.settings.controller_manager_args,
        scheduler_args=host.settings.scheduler_args,
    )


def taints(host: Host) -> list[dict[str, str]]:
    reserved = CONTROL_PLANE in host.roles and WORKER not in host.listed_roles
    own = [{"key": CONTROL_PLANE_ROLE, "value": "", "effect": "NoSchedule"}] if reserved else []
    return list({(taint["key"], taint["effect"]): taint for taint in [*own, *host.settings.node_taints]}.values())


def labels(host: Host) -> dict[str, str]:
    return {
        **({CONTROL_PLANE_ROLE: ""} if CONTROL_PLANE in host.roles else {}),
        **({"node-role.kubernetes.io/worker": ""} if WORKER in host.listed_roles else {}),
        **host.settings.node_labels,
    }


def _worker(cluster: Cluster, host: Host, only: str) -> node_agents.Spec:
    return node_agents.Spec(
        version=cluster.version_on(host, only or "kubelet"),
        only=only,
        through_hub=only == "kube-proxy",
        second_address=host.second_address,
        runtime_endpoint=host.settings.runtime_endpoint or f"unix://{layout.RUNTIME_SOCKET}",
        node_name=host.node_name,
        address=host.address,
        endpoint=cluster.endpoint,
        pod_cidr=cluster.settings.pod_cidr,
        dns_address=cluster.dns_address,
        dns_domain=cluster.settings.dns_domain,
        resolv_conf=resolvers.clean_file(cluster, host),
        nameservers=resolvers.upstreams(cluster, host)[:3],
        cgroup_version=host.seen.facts.cgroup_version,
        proxy_mode=cluster.settings.proxy_mode,
        taints=taints(host),
        kubelet_args=host.settings.kubelet_args,
        kubelet_config=host.settings.kubelet_config,
        kube_proxy_args=host.settings.kube_proxy_args,
        kube_proxy_config=host.settings.kube_proxy_config,
    )


def _network(cluster: Cluster, host: Host) -> network.Spec:
    return network.Spec(
        node_name=host.node_name,
        address=host.address,
        endpoint=cluster.endpoint,
        pod_cidr=cluster.settings.pod_cidr,
        second_address=host.second_address,
        python=host.seen.facts.python,
        pod_cache=yurthub.POD_CACHE if host.yurt_mode == "edge" else "",
    )


def _coredns(cluster: Cluster, host: Host) -> coredns.Spec:
    return coredns.Spec(
        domain=cluster.settings.dns_domain,
        upstreams=resolvers.upstreams(cluster, host)[:15],
        extra_args=host.settings.coredns_args,
        version=cluster.version_on(host, "coredns"),
        address=host.address,
        endpoint=cluster.endpoint,
        python=host.seen.facts.python,
        servers=list(_backends(cluster).values()),
    )


def _edge_dns(cluster: Cluster, host: Host) -> coredns.Spec:
    own = {"mode": "edge", "servers": [], "pod_cidr": cluster.settings.pod_cidr, "service_address": cluster.dns_address}
    return coredns.Spec(**{**vars(_coredns(cluster, host)), **own})


def backup_source(cluster: Cluster, host: Host) -> dict[str, Any]:
    members = sorted(cluster.having(ETCD), key=lambda member: member is not host)
    return {
        "etcd_endpoints": cluster.settings.etcd_endpoints or etcd_urls(members),
        "key_paths": authority.paths(cluster.manages_etcd),
    }


def _backup_schedule(cluster: Cluster, host: Host) -> backup_schedule.Spec:
    settings = cluster.settings
    return backup_schedule.Spec(
        schedule=settings.backup_schedule,
        **backup_source(cluster, host),
        versions=cluster.versions,
        keep=settings.backup_keep,
        command=settings.backup_command,
        encrypted=bool(settings.backup_passphrase or unset.passphrase(cluster, host)),
        python=host.seen.facts.python,
    )
