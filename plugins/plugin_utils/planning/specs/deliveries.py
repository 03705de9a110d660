"""Which programs and credentials a host lacks."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime

from ....module_utils import layout
from ....module_utils.components.worker import RENEWED
from ....module_utils.host.reconcile.changes import UNKNOWN
from ....module_utils.host.reconcile.resources import Component
from ...artifacts.releases import RELEASES, build_for
from ...artifacts.store import Artifact
from ...pki import certificates
from ...pki.certificates import Leaf
from ..model import identities
from ..model.cluster import Cluster, Host
from ..plan import Controller
from . import site_specs


@dataclass
class Deliveries:
    # Path -> digest, if known.
    arriving: dict[str, str] = field(default_factory=dict)
    # Path -> (build, version, architecture).
    programs: dict[str, tuple[str, str, str]] = field(default_factory=dict)
    # Path -> version, of programs that come with the operator's software.
    packaged: dict[str, str] = field(default_factory=dict)
    files: dict[str, Artifact] = field(default_factory=dict)
    copies: list[str] = field(default_factory=list)
    leaves: dict[Leaf, str] = field(default_factory=dict)  # with the reason
    token: bool = False


def needed(cluster: Cluster, host: Host, components: list[Component], controller: Controller) -> Deliveries:
    deliveries = programs(cluster, host, components, controller)
    for piece in site_specs.payload(cluster, host, controller):
        if host.seen.host.digest(piece.path) != piece.artifact.digest or not host.seen.host.intact(piece.path):
            deliveries.files[piece.path] = piece.artifact
            deliveries.arriving[piece.path] = piece.artifact.digest
    delivered = {item.path for component in components for item in component.delivered}
    _copies(deliveries, cluster, host, delivered, controller)
    _leaves(deliveries, cluster, host, delivered, controller.now)
    if host.is_node:
        _kubelet(deliveries, cluster, host, controller.now)
    return deliveries


def kubelet_must_ask(cluster: Cluster, host: Host, path: str, now: datetime) -> bool:
    """For its first certificate. One that it has had, the controller renews, which needs no working API."""
    pem = host.seen.certificates.get(path)
    if pem and "kubelet" in host.seen.host.ledger and host.seen.formed:
        return False
    return certificates.why_unusable(pem, cluster.ca(), now) is not None


def why_renew(cluster: Cluster, host: Host, path: str, now: datetime) -> str | None:
    """For a certificate that a kubelet or a hub asks for by itself."""
    held, settings = host.seen.certificates, cluster.settings
    ca = cluster.ca() or held.get(layout.CA)
    return certificates.why_renew(held.get(path), ca, now, settings.certificate_life, settings.renew_certificates)


def programs(cluster: Cluster, host: Host, components: list[Component], controller: Controller) -> Deliveries:
    deliveries, observed = Deliveries(), host.seen.host
    for component in (each for each in components if each.name in RELEASES):
        build = build_for(component.name, component.version, host.seen.facts.glibc)
        release = (build, component.version, host.seen.architecture)
        is_packaged = RELEASES[component.name].project in cluster.settings.packaged
        known = {} if is_packaged else controller.program_digests(*release)
        # Calico and others put their own builds in the place of these whenever their pods start.
        may_differ = component.name == "cni-plugins" and cluster.settings.network == "existing"
        for path in RELEASES[component.name].programs:
            if may_differ and host.seen.version_of(component.name) and path in observed.files:
                continue
            current = host.seen.version_of(component.name) == component.version and observed.intact(path)
            if not current or known.get(path) not in (None, observed.digest(path)):
                deliveries.arriving[path] = known.get(path, UNKNOWN)
                if is_packaged:
                    deliveries.packaged[path] = component.version
                else:
                    deliveries.programs[path] = release
    return deliveries


def _copies(deliveries: Deliveries, cluster: Cluster, host: Host, delivered: set[str], controller: Controller) -> None:
    """Files that are the same everywhere: from a host that has them intact, or else from the operator."""
    has_secrets = host.settings.files or delivered & site_specs.SECRET_PATHS
    secrets = site_specs.secret_digests(cluster, host) if has_secrets else {}
    own = {**controller.supplied, **secrets}
    digests = {**own, **(cluster.keys.digests if cluster.keys else {})}
    for path in sorted({*identities.trust_paths(cluster, host), *(delivered & own.keys())}):
        if digests.get(path) != host.seen.host.digest(path) or not host.seen.host.intact(path):
            deliveries.copies.append(path)
            deliveries.arriving[path] = digests.get(path, UNKNOWN)


def _leaves(deliveries: Deliveries, cluster: Cluster, host: Host, delivered: set[str], now: datetime) -> None:
    for path, leaf in identities.leaves(cluster, host).items():
        if path not in delivered:
            continue
        pair = (path, layout.key(leaf.name))
        pem, life = host.seen.certificates.get(path), cluster.settings.certificate_life
        reason = certificates.why_reissue(leaf, pem, cluster.ca(leaf.issuer), now, life)
        if reason is None and not all(map(host.seen.host.intact, pair)):
            reason = "it or its key was changed or removed"
        if reason:
            deliveries.leaves[leaf] = reason
            deliveries.arriving.update(dict.fromkeys(pair, UNKNOWN))


def _kubelet(deliveries: Deliveries, cluster: Cluster, host: Host, now: datetime) -> None:
    if kubelet_must_ask(cluster, host, layout.KUBELET_CLIENT_CERTIFICATE, now):
        deliveries.token = True
        deliveries.arriving[layout.BOOTSTRAP_KUBECONFIG] = UNKNOWN
    for link, leaf in identities.kubelet_leaves(host).items():
        reason = why_renew(cluster, host, link, now)
        if reason and not kubelet_must_ask(cluster, host, link, now):
            deliveries.leaves[leaf] = reason
            deliveries.arriving[RENEWED[link]] = UNKNOWN
