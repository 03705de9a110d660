"""The slices that fit a host to its site: the operator's software, the firewall, and the container runtime."""

from __future__ import annotations

import dataclasses
import ipaddress
import os

from ....module_utils.agents.port_rules import ROOT
from ....module_utils.components import backup_schedule, open_ports
from ....module_utils.components import runtime as containers
from ....module_utils.components import software as own_software
from ....module_utils.components.pieces import registries
from ....module_utils.host.reconcile.resources import Component, digest_of
from ...artifacts.releases import RELEASES
from ...artifacts.software import Piece
from ...settings.roles import CONTROL_PLANE, ETCD, LOADBALANCE
from ..model import backup_policy, unset
from ..model.cluster import Cluster, Host
from ..plan import Controller
from . import named_files
from .slices import Slice, common_slice

SECRET_PATHS = frozenset({containers.LOGINS, containers.PROXY, backup_schedule.PASSPHRASE})


def payload(cluster: Cluster, host: Host, controller: Controller) -> list[Piece]:
    taken = {path for name in packaged(cluster) for path in RELEASES[name].programs}
    suffix = ".deb" if host.seen.facts.package_manager == "apt-get" else ".rpm"
    pieces = {}
    for piece in controller.payload.get(host.name, []):
        if (piece.kind != "image" or host.is_node) and (piece.kind != "package" or piece.path.endswith(suffix)):
            # The component installs it there, behind its gate.
            path = f"{own_software.HOLDING_DIR}/{os.path.basename(piece.path)}" if piece.path in taken else piece.path
            pieces[path] = dataclasses.replace(piece, path=path)
    return [pieces[path] for path in sorted(pieces)]


def packaged(cluster: Cluster) -> list[str]:
    """The components whose programs come with the operator's software."""
    return [name for name, release in RELEASES.items() if release.project in cluster.settings.packaged]


def software(cluster: Cluster, host: Host, controller: Controller, components: list[Component]) -> Slice:
    pieces = payload(cluster, host, controller)
    items = (item for item in cluster.settings.software if item.type == "repo" and item.roles & host.roles)
    files = {piece.path: piece.mode for piece in pieces if piece.kind in ("file", "program")}
    spec = own_software.Spec(
        packages=sorted({name for item in items for name in item.names}),
        package_files=[piece.path for piece in pieces if piece.kind == "package"],
        files=files,
        held=named_files.held(host, components, files) if files else [],
        displaces=packaged(cluster),
        offline=any(piece.kind == "offline" for piece in pieces),
        keep="software" not in cluster.given,
    )
    return common_slice("software", own_software, spec, own_software.names(spec.keep))


def firewall(cluster: Cluster, host: Host, components: list[Component]) -> Slice:
    settings = cluster.settings
    ports = {
        f"{port.number}/{port.protocol}"
        for each in components
        for port in each.ports
        if port.address != "127.0.0.1" and port.users != ROOT
    }
    ports.update(port for role in host.roles for port in settings.open_ports.get(role, []))
    ports.update(unset.ports(cluster, host))
    ports.update(unset.NETWORK_PORTS.get(settings.network, []) if host.is_node else [])
    protocols = ["vrrp"] if LOADBALANCE in host.roles and settings.virtual_ip else []
    # ufw has no word for Calico's IP-in-IP.
    protocols += ["4"] if host.is_node and settings.network == "calico" and host.seen.firewall == "firewalld" else []
    trusted = settings.pod_cidr.split(",") if host.is_node else []
    spec = open_ports.Spec(host.seen.firewall, sorted(ports), trusted, protocols)
    return common_slice("open_ports", open_ports, spec)


def runtime(cluster: Cluster, host: Host, controller: Controller) -> Slice:
    settings, is_ours = cluster.settings, not host.settings.runtime_endpoint
    images = [piece for piece in payload(cluster, host, controller) if piece.kind == "image"]
    staying, (archives, names) = unset.registry_files(cluster, host), unset.images(cluster, host)
    listed = any(item.type == "image" and item.roles & host.roles for item in settings.software)
    spec = containers.Spec(
        cni_plugins_version=cluster.version_on(host, "cni-plugins"),
        containerd_version=cluster.version_on(host, "containerd") if is_ours else "",
        runc_version=cluster.version_on(host, "runc"),
        pause_image=settings.pause_image,
        restrict_oom_score=not host.seen.facts.may_lower_oom_score,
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
        extra_args=host.settings.containerd_args,
    )
    return common_slice("runtime", containers, spec)


def _no_proxy(cluster: Cluster, host: Host) -> list[str]:
    """The host's subnet stands for the other nodes, so that a join restarts nothing."""
    settings, link = cluster.settings, host.link() or {}
    subnet = ipaddress.ip_network((link["address"], link["prefix"]), strict=False)
    members = {each.address for role in (CONTROL_PLANE, ETCD, LOADBALANCE) for each in cluster.having(role)}
    far = [address for address in sorted(members) if address and ipaddress.ip_address(address) not in subnet]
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


def secret_files(cluster: Cluster, host: Host) -> dict[str, str]:
    """Path -> content. The plan has only their digests; they travel with the keys."""
    settings = cluster.settings
    accounts = {name: (each.username, each.password) for name, each in settings.registries.items() if each.username}
    proxy = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), settings.http_proxy)
    staying = set(unset.registry_files(cluster, host))
    if CONTROL_PLANE not in host.roles or backup_policy.of(cluster).lender:
        staying.add(backup_schedule.PASSPHRASE)
    contents = {
        containers.LOGINS: registries.logins(cluster.version_on(host, "containerd"), accounts),
        containers.PROXY: registries.environment(proxy),
        backup_schedule.PASSPHRASE: settings.backup_passphrase,
    }
    return {path: content for path, content in contents.items() if path not in staying}


def secret_digests(cluster: Cluster, host: Host) -> dict[str, str]:
    """Of those, and of the passphrase that another host lends."""
    digests = {path: digest_of(text) for path, text in secret_files(cluster, host).items()}
    if CONTROL_PLANE in host.roles and (lender := backup_policy.of(cluster).lender):
        digests[backup_schedule.PASSPHRASE] = lender.seen.host.files[backup_schedule.PASSPHRASE].digest
    return digests
