"""The slices of the members that roll behind a gate: etcd, the balancers and the control plane."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils import layout
from ....module_utils.components import control_plane, etcd, etcd_fence, loadbalance
from ...settings.roles import CONTROL_PLANE, ETCD, LOADBALANCE
from ..model.cluster import Cluster, Host
from ..plan import Controller
from . import admission_specs, anonymous, data_folders, named_files
from .slices import Slice, slice_of


def slices(cluster: Cluster, host: Host, controller: Controller) -> Iterator[Slice]:
    if ETCD in host.roles:
        yield slice_of("etcd", etcd, _etcd(cluster, host))
        yield slice_of("etcd_fence", etcd_fence, _fence(cluster, host))
    if LOADBALANCE in host.roles:
        balancer = _balancer(cluster, host)
        yield Slice("loadbalance", vars(balancer), loadbalance.components(balancer), loadbalance.names(local=False))
    if CONTROL_PLANE in host.roles:
        yield slice_of("control_plane", control_plane, _control_plane(cluster, host, controller))


def _etcd(cluster: Cluster, host: Host) -> etcd.Spec:
    return etcd.Spec(
        name=host.node_name,
        members={member.node_name: member.address for member in cluster.having(ETCD)},
        version=cluster.version_on(host, "etcd"),
        bootstrap=not cluster.formed,
        cluster_token=cluster.id,
        serves_api=host.serves("kube-apiserver") and host.serves("etcd"),
        data_dir=data_folders.wanted(host, "etcd"),
        extra_args=host.settings.etcd_args,
    )


def _fence(cluster: Cluster, host: Host) -> etcd_fence.Spec:
    peers, folder = _others(cluster, host, ETCD), data_folders.wanted(host, "etcd")
    return etcd_fence.Spec(cluster.id, host.address, peers, folder, CONTROL_PLANE in host.roles, host.seen.facts.python)


def backends(cluster: Cluster) -> dict[str, str]:
    return {server.node_name: server.address for server in cluster.having(CONTROL_PLANE)}


def _others(cluster: Cluster, host: Host, role: str) -> list[str]:
    return [other.address for other in cluster.having(role) if other is not host]


def _balancer(cluster: Cluster, host: Host) -> loadbalance.Spec:
    return loadbalance.Spec(
        backends=backends(cluster),
        port=cluster.settings.loadbalancer_port,
        virtual_ip=cluster.settings.virtual_ip,
        address=host.address,
        interface=(host.link() or {})["interface"],
        peers=_others(cluster, host, LOADBALANCE),
        router_id=cluster.settings.virtual_router_id,
        extra_args=host.settings.haproxy_args,
        keepalived_args=host.settings.keepalived_args,
        selinux=bool(host.seen.facts.selinux),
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
    named = admission_specs.referred(cluster.settings.admission)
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
        python=host.seen.facts.python,
        referred=[*named_files.referred(host, controller.payload.get(host.name, [])), *named],
        admission_files=named,
        authentication=cluster.settings.authentication,
        audit_policy=cluster.settings.audit_policy,
        admission_plugins=admission_specs.plugins(cluster.settings),
        hardened=cluster.settings.hardening == "cis",
        exposes_metrics=cluster.settings.expose_metrics,
        apiserver_args=host.settings.apiserver_args,
        controller_manager_args=host.settings.controller_manager_args,
        scheduler_args=host.settings.scheduler_args,
    )
