"""The slice of a node's container runtime."""

from __future__ import annotations

from ....module_utils.components import runtime as containers
from ...settings.roles import CONTROL_PLANE, ETCD, LOADBALANCE
from ..model import addresses, unset
from ..model.cluster import Cluster, Host
from ..plan import Controller
from . import data_folders, site_specs
from .slices import Slice, common_slice


def runtime(cluster: Cluster, host: Host, controller: Controller) -> Slice:
    settings, is_ours = cluster.settings, not host.settings.runtime_endpoint
    images = [piece for piece in site_specs.payload(cluster, host, controller) if piece.kind == "image"]
    staying, (archives, names) = unset.registry_files(cluster, host), unset.images(cluster, host)
    listed = any(item.type == "image" and item.roles & host.roles for item in settings.software)
    spec = containers.Spec(
        cni_plugins_version="" if keeps_plugins(cluster, host) else cluster.version_on(host, "cni-plugins"),
        containerd_version=cluster.version_on(host, "containerd") if is_ours else "",
        runc_version=cluster.version_on(host, "runc"),
        socket=host.settings.runtime_endpoint.removeprefix("unix://"),
        leaves_network=settings.network == "existing",
        pause_image=cluster.pause_image,
        restrict_oom_score=not host.seen.facts.may_lower_oom_score,
        confined=cluster.confines(host),
        policy_package=host.seen.facts.selinux_policy.get("package", ""),
        images=sorted({*archives, *(piece.path for piece in images)}),
        image_names=sorted({*names, *(name for piece in images for name in piece.image_names)}),
        image_loader=host.settings.image_loader,
        images_from_software=listed or unset.has_software_images(cluster, host),
        registries={
            name: {
                "mirrors": list(each.mirrors),
                "insecure": each.insecure,
                "ca": controller.registry_cas.get(name, ""),
            }
            for name, each in settings.registries.items()
        },
        has_logins=containers.LOGINS in staying or any(each.username for each in settings.registries.values()),
        registry_files=[path for path in staying if path != containers.LOGINS],
        no_proxy=_no_proxy(cluster, host) if settings.http_proxy else [],
        data_dir=data_folders.of_containerd(host),
        extra_args=host.settings.containerd_args,
        config=host.settings.containerd_config,
        classes=host.settings.runtime_classes,
    )
    return common_slice("runtime", containers, spec)


def keeps_plugins(cluster: Cluster, host: Host) -> bool:
    """Whether the CNI programs that the host has came with the operator's runtime and network."""
    is_operators = cluster.settings.network == "existing" and not host.has_our_runtime
    has_some = not set(host.seen.facts.network_programs).isdisjoint(containers.CNI_PLUGINS)
    return is_operators and has_some and "cni-plugins" not in host.seen.host.ledger


def handlers(cluster: Cluster) -> dict[str, dict[str, object]]:
    """Those of each node of this run, by host. Nothing in a cluster that has no use for RuntimeClasses."""
    nodes = [host for host in cluster.surveyed if host.is_node and host.selected]
    is_used = any(host.settings.runtime_classes or "runtime_classes" in host.given for host in nodes)
    if not (is_used or any(node.get("has_handlers") for node in (cluster.nodes or {}).values())):
        return {}
    return {host.name: {"name": host.node_name, "handlers": list(host.settings.runtime_classes)} for host in nodes}


def _no_proxy(cluster: Cluster, host: Host) -> list[str]:
    """The host's subnet stands for the other nodes, so that a join restarts nothing."""
    settings, link = cluster.settings, host.link() or {}
    subnet = addresses.subnet(link)
    members = {each.address for role in (CONTROL_PLANE, ETCD, LOADBALANCE) for each in cluster.having(role)}
    far = [address for address in sorted(members) if address and addresses.address(address) not in subnet]
    ranges = [*settings.pod_cidr.split(","), *settings.service_cidr.split(","), str(subnet)]
    endpoint = [cluster.shared_endpoint[0]] if cluster.shared_endpoint else []
    return [
        "localhost",
        "127.0.0.1",
        "::1",
        ".svc",
        f".{settings.dns_domain}",
        *ranges,
        *far,
        *endpoint,
        *settings.no_proxy,
    ]
