"""Each host's slice of the model: the spec of every step that its roles call for."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils import layout
from ....module_utils.components import coredns, kubelet_redirect, loadbalance, network, preparation, yurthub
from ....module_utils.components import worker as node_agents
from ...settings.roles import CONTROL_PLANE, WORKER
from ..model import keeping, resolvers
from ..model.cluster import Cluster, Host
from ..plan import Controller
from . import (
    anonymous,
    backup_specs,
    dns_specs,
    kernel_specs,
    member_specs,
    metrics_specs,
    policy_specs,
    preparation_specs,
    renewal_specs,
    runtime_specs,
    site_specs,
)
from .slices import Slice, common_slice, slice_of

CONTROL_PLANE_ROLE = "node-role.kubernetes.io/control-plane"


def slices(cluster: Cluster, host: Host, controller: Controller) -> list[Slice]:
    own = [*_members(cluster, host, controller), *(_node(cluster, host, controller) if host.is_node else ())]
    own.append(kernel_specs.kernel_slice(host))
    own += metrics_specs.slices(cluster, host)
    own.append(renewal_specs.service(cluster, host, [component for each in own for component in each.components]))
    components = [component for each in own for component in each.components]
    software = site_specs.software(cluster, host, controller, components)
    kept = keeping.texts(cluster, host)
    return [each.keeping(kept) for each in (software, site_specs.firewall(cluster, host, components), *own)]


def _members(cluster: Cluster, host: Host, controller: Controller) -> Iterator[Slice]:
    yield from member_specs.slices(cluster, host, controller)
    if CONTROL_PLANE in host.roles:
        if cluster.settings.dns_mode == "binary":
            yield slice_of("coredns", coredns, _coredns(cluster, host))
        yield dns_specs.memory(cluster, host)
        yield from backup_specs.slices(cluster, host)


def _node(cluster: Cluster, host: Host, controller: Controller) -> Iterator[Slice]:
    yield common_slice("preparation", preparation, preparation_specs.spec(cluster, host))
    yield runtime_specs.runtime(cluster, host, controller)
    if cluster.uses_local_proxy:
        port, arguments = layout.LOCAL_PROXY_PORT, host.settings.haproxy_args
        identity = anonymous.check_identity(cluster, host, "local-proxy")
        servers, selinux = member_specs.backends(cluster), bool(host.seen.facts.selinux)
        proxy = loadbalance.Spec(servers, True, port, extra_args=arguments, selinux=selinux, **identity)
        yield common_slice("local_proxy", loadbalance, proxy, loadbalance.names(local=True))
    is_edge = host.yurt_mode == "edge"
    yield _agents("worker", _worker(cluster, host, "kubelet" if is_edge else ""))
    if cluster.settings.network == "bridge":
        # On an edge node after the hub, so that one that fails changes nothing for the pods.
        yield slice_of("edge_network" if is_edge else "network", network, _network(cluster, host))
    yield from policy_specs.slices(cluster, host)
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
        dummy_interface=":" not in host.address,
        interface=yurthub.interface_for(host.seen.facts.has_dummy_links),
        python=host.seen.facts.python,
        static_pod_dir=static_pod_dir,
        ready_seconds=round(settings.yurthub_timeout),
        extra_args=settings.yurthub_args,
        selinux=bool(host.seen.facts.selinux),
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
    return list(
        dict.fromkeys(
            [*shared, *(layout.url(each, layout.API_PORT) for each in member_specs.backends(cluster).values())]
        )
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
        has_hub=bool(host.yurt_mode),
        second_address=host.second_address,
        runtime_endpoint=host.settings.runtime_endpoint or f"unix://{layout.RUNTIME_SOCKET}",
        node_name=host.node_name,
        address=host.address,
        endpoint=cluster.endpoint,
        pod_cidr=cluster.settings.pod_cidr,
        dns_address=cluster.dns_address,
        dns_domain=cluster.settings.dns_domain,
        dns_in_pods=cluster.settings.dns_mode == "pod",
        dns_pod_port=cluster.settings.dns_port,
        has_stray_pods=cluster.settings.network == "existing",
        python=host.seen.facts.python,
        resolv_conf=resolvers.clean_file(cluster, host),
        nameservers=resolvers.upstreams(cluster, host)[:3],
        cgroup_version=host.seen.facts.cgroup_version,
        proxy_mode=cluster.settings.proxy_mode,
        taints=taints(host),
        hardened=cluster.settings.hardening == "cis",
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
        **dns_specs.shared(cluster),
        upstreams=resolvers.upstreams(cluster, host)[:15],
        extra_args=host.settings.coredns_args,
        version=cluster.version_on(host, "coredns"),
        address=host.address,
        endpoint=cluster.endpoint,
        python=host.seen.facts.python,
        servers=list(member_specs.backends(cluster).values()),
    )


def _edge_dns(cluster: Cluster, host: Host) -> coredns.Spec:
    own = {"mode": "edge", "servers": []}
    return coredns.Spec(**{**vars(_coredns(cluster, host)), **own})
