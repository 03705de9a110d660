"""The slices that fit a host to its site: the operator's software, the firewall, and the secrets of the inventory."""

from __future__ import annotations

import dataclasses
import os

from ....module_utils import pod_networks
from ....module_utils.agents.port_rules import ROOT
from ....module_utils.components import backup_schedule, open_ports
from ....module_utils.components import runtime as containers
from ....module_utils.components import software as own_software
from ....module_utils.components.pieces import registries
from ....module_utils.host.reconcile.resources import Component, digest_of
from ...artifacts.releases import RELEASES
from ...artifacts.software import Piece
from ...settings.roles import CONTROL_PLANE, LOADBALANCE
from ..model import backup_policy, unset
from ..model.cluster import Cluster, Host
from ..plan import Controller
from . import named_files, placed_files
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
    placed = placed_files.described(host, controller.shows_diffs)
    spec = own_software.Spec(
        packages=sorted({name for item in items for name in item.names}),
        package_files=[piece.path for piece in pieces if piece.kind == "package"],
        files=files,
        held=named_files.held(host, components, [*files, *placed]) if files or placed else [],
        displaces=packaged(cluster),
        offline=any(piece.kind == "offline" for piece in pieces),
        keep="software" not in cluster.given,
        placed=placed,
        keep_placed="files" not in host.given,
    )
    return common_slice("software", own_software, spec, own_software.names(spec))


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
    ports.update(pod_networks.peer_ports(settings.network) if host.is_node else [])
    protocols = ["vrrp"] if LOADBALANCE in host.roles and settings.virtual_ip else []
    # ufw has no word for Calico's IP-in-IP.
    protocols += ["4"] if host.is_node and settings.network == "calico" and host.seen.firewall == "firewalld" else []
    trusted = settings.pod_cidr.split(",") if host.is_node else []
    spec = open_ports.Spec(host.seen.firewall, sorted(ports), trusted, protocols)
    return common_slice("open_ports", open_ports, spec)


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
    return {**placed_files.contents(host), **{path: text for path, text in contents.items() if path not in staying}}


def secret_digests(cluster: Cluster, host: Host) -> dict[str, str]:
    """Of those, and of the passphrase that another host lends."""
    digests = {path: digest_of(text) for path, text in secret_files(cluster, host).items()}
    if CONTROL_PLANE in host.roles and (lender := backup_policy.of(cluster).lender):
        digests[backup_schedule.PASSPHRASE] = lender.seen.host.files[backup_schedule.PASSPHRASE].digest
    return digests
