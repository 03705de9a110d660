"""Which programs and credentials a host lacks."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime

from ...module_utils.components import layout
from ...module_utils.host.changes import UNKNOWN
from ...module_utils.host.resources import Component
from ..artifacts.releases import RELEASES
from ..artifacts.store import Artifact
from ..pki import certificates
from ..pki.certificates import Leaf
from . import identities
from .model import Cluster, Host
from .plan import Controller


def image_path(image: Artifact) -> str:
    return f"{layout.IMAGE_DIR}/{image.digest[:16]}.tar"


@dataclass
class Deliveries:
    # Path -> digest, if known.
    arriving: dict[str, str] = field(default_factory=dict)
    # Path -> (release, version, architecture).
    programs: dict[str, tuple[str, str, str]] = field(default_factory=dict)
    images: dict[str, Artifact] = field(default_factory=dict)
    copies: list[str] = field(default_factory=list)
    leaves: dict[Leaf, str] = field(default_factory=dict)  # with the reason
    token: bool = False


def needed(cluster: Cluster, host: Host, components: list[Component], controller: Controller) -> Deliveries:
    deliveries = Deliveries()
    _programs(deliveries, host, components, controller)
    for image in (controller.images[name] for name in host.settings.images if host.is_node):
        if host.seen.host.digest(image_path(image)) != image.digest or not host.seen.host.intact(image_path(image)):
            deliveries.images[image_path(image)] = image
            deliveries.arriving[image_path(image)] = image.digest
    delivered = {item.path for component in components for item in component.delivered}
    _copies(deliveries, cluster, host, delivered, controller)
    _leaves(deliveries, cluster, host, delivered, controller.now)
    if host.is_node and kubelet_lacks(cluster, host, layout.KUBELET_CLIENT_CERTIFICATE, controller.now):
        deliveries.token = True
        deliveries.arriving[layout.BOOTSTRAP_KUBECONFIG] = UNKNOWN
    return deliveries


def kubelet_lacks(cluster: Cluster, host: Host, path: str, now: datetime) -> bool:
    return certificates.why_unusable(host.seen.certificates.get(path), _ca(cluster, "ca"), now) is not None


def _ca(cluster: Cluster, name: str) -> str | None:
    return cluster.key_holders[0].seen.certificates.get(layout.certificate(name)) if cluster.key_holders else None


def _programs(deliveries: Deliveries, host: Host, components: list[Component], controller: Controller) -> None:
    observed = host.seen.host
    for component in components:
        if component.name not in RELEASES:
            continue
        release = (component.name, component.version, host.seen.architecture)
        known = controller.program_digests(*release)
        entry = observed.ledger.get(component.name)
        for path in RELEASES[component.name].programs:
            current = entry is not None and entry.version == component.version and observed.intact(path)
            if not current or known.get(path) not in (None, observed.digest(path)):
                deliveries.programs[path] = release
                deliveries.arriving[path] = known.get(path, UNKNOWN)


def _copies(deliveries: Deliveries, cluster: Cluster, host: Host, delivered: set[str], controller: Controller) -> None:
    """Files that are the same everywhere: from the operator, or from a host that has them intact."""
    holder = cluster.key_holders[0].seen.host if cluster.key_holders else None
    for path in sorted({*identities.trust_paths(cluster, host), *(delivered & controller.supplied.keys())}):
        external = not cluster.manages_etcd and (path == layout.ETCD_CA or path in delivered)
        digest = controller.supplied.get(path) if external or holder is None else holder.digest(path)
        if digest != host.seen.host.digest(path) or not host.seen.host.intact(path):
            deliveries.copies.append(path)
            deliveries.arriving[path] = digest or UNKNOWN


def _leaves(deliveries: Deliveries, cluster: Cluster, host: Host, delivered: set[str], now: datetime) -> None:
    for path, leaf in identities.leaves(cluster, host).items():
        if path not in delivered:
            continue
        pair = (path, layout.key(leaf.name))
        reason = certificates.why_reissue(leaf, host.seen.certificates.get(path), _ca(cluster, leaf.issuer), now)
        if reason is None and not all(map(host.seen.host.intact, pair)):
            reason = "it or its key was changed or removed"
        if reason:
            deliveries.leaves[leaf] = reason
            deliveries.arriving.update(dict.fromkeys(pair, UNKNOWN))
