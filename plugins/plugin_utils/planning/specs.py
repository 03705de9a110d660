"""Each host's slice of the model: the spec of every step that its roles call for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...module_utils.components import control_plane, coredns, etcd, layout, loadbalance, network, preparation, runtime
from ...module_utils.components import worker as node_agents
from ...module_utils.host.resources import Component
from ..settings.roles import CONTROL_PLANE, ETCD, LOADBALANCE, WORKER
from . import resolvers
from .model import Cluster, Host

CONTROL_PLANE_ROLE = "node-role.kubernetes.io/control-plane"


@dataclass(frozen=True)
class Slice:
    step: str
    spec: Any
    components: list[Component]
    # Every component that the step answers for; those not in `components` must go.
    names: tuple[str, ...]


def slices(cluster: Cluster, host: Host, images: list[str]) -> Iterator[Slice]:
    if host.is_node:
        yield _slice("preparation", preparation, _preparation(cluster, host))
        yield _slice("runtime", runtime, _runtime(cluster, host, images))
    if ETCD in host.roles:
        yield _slice("etcd", etcd, _etcd(cluster, host))
    if LOADBALANCE in host.roles:
        balancer = _balancer(cluster, host)
        yield Slice("loadbalance", balancer, loadbalance.components(balancer), loadbalance.names(local=False))
    if host.is_node and cluster.uses_local_proxy:
        proxy = loadbalance.Spec(
            _backends(cluster), True, layout.LOCAL_PROXY_PORT, extra_args=host.settings.haproxy_args
        )
        yield Slice("local_proxy", proxy, loadbalance.components(proxy), loadbalance.names(local=True))
    if CONTROL_PLANE in host.roles:
        yield _slice("control_plane", control_plane, _control_plane(cluster, host))
    if host.is_node:
        yield _slice("worker", node_agents, _worker(cluster, host))
        if cluster.settings.network == "bridge":
            yield _slice("network", network, _network(cluster, host))
    if CONTROL_PLANE in host.roles and cluster.settings.dns_mode == "binary":
        yield _slice("coredns", coredns, _coredns(cluster, host))


def _slice(step: str, kind: Any, spec: Any) -> Slice:
    return Slice(step, spec, kind.components(spec), kind.NAMES)


def _preparation(cluster: Cluster, host: Host) -> preparation.Spec:
    # iptables in either mode: the CNI plugins use it.
    packages = sorted({"iptables", cluster.settings.proxy_mode})
    return preparation.Spec(packages, host.settings.disable_swap)


def _runtime(cluster: Cluster, host: Host, images: list[str]) -> runtime.Spec:
    return runtime.Spec(
        containerd_version=cluster.versions["containerd"],
        runc_version=cluster.versions["runc"],
        cni_plugins_version=cluster.versions["cni_plugins"],
        pause_image=cluster.settings.pause_image,
        restrict_oom_score=not host.seen.facts.may_lower_oom_score,
        images=images,
        extra_args=host.settings.containerd_args,
    )


def _etcd(cluster: Cluster, host: Host) -> etcd.Spec:
    return etcd.Spec(
        name=host.node_name,
        members={member.node_name: member.address for member in cluster.having(ETCD)},
        version=cluster.versions["etcd"],
        bootstrap=not cluster.formed,
        cluster_token=cluster.id,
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
    )


def etcd_urls(members: list[Host]) -> list[str]:
    return [layout.url(member.address, layout.ETCD_CLIENT_PORT) for member in members]


def _control_plane(cluster: Cluster, host: Host) -> control_plane.Spec:
    # Beside a member, only that one: a dead host then stalls no other host's API server.
    members = [host] if ETCD in host.roles else cluster.having(ETCD)
    return control_plane.Spec(
        version=cluster.versions["kubernetes"],
        address=host.address,
        endpoint=cluster.endpoint,
        etcd_endpoints=cluster.settings.etcd_endpoints or etcd_urls(members),
        pod_cidr=cluster.settings.pod_cidr,
        service_cidr=cluster.settings.service_cidr,
        node_prefix=cluster.settings.node_prefix,
        cluster_name=cluster.settings.cluster_name,
        dns_domain=cluster.settings.dns_domain,
        peers=_others(cluster, host, CONTROL_PLANE),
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


def _worker(cluster: Cluster, host: Host) -> node_agents.Spec:
    return node_agents.Spec(
        version=cluster.versions["kubernetes"],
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
    pod_cidr = cluster.settings.pod_cidr
    return network.Spec(host.node_name, host.address, cluster.endpoint, pod_cidr, python=host.seen.facts.python)


def _coredns(cluster: Cluster, host: Host) -> coredns.Spec:
    return coredns.Spec(
        domain=cluster.settings.dns_domain,
        upstreams=resolvers.upstreams(cluster, host)[:15],
        extra_args=host.settings.coredns_args,
        version=cluster.versions["coredns"],
        address=host.address,
        endpoint=cluster.endpoint,
        python=host.seen.facts.python,
        servers=list(_backends(cluster).values()),
    )
