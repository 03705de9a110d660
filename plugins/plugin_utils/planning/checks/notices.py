"""What the operator should know, though it does not stop the run."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta

from ....module_utils import layout
from ...pki import certificates
from ...pki.authority import CA_SUBJECTS
from ...settings.inventory import listing
from ...settings.roles import CONTROL_PLANE, ETCD, YURT_MODES
from ..model import exposure, keeping, keyring, mending, resolvers, unset, versions
from ..model.cluster import Cluster
from ..specs import named_files
from . import (
    api_document_checks,
    confinement_checks,
    kernel_checks,
    past_checks,
    plugin_checks,
    policy_checks,
    proxy_checks,
    runtime_checks,
    version_checks,
)

CA_NOTICE = timedelta(days=180)


def about_keys(cluster: Cluster, now: datetime) -> Iterator[str]:
    yield from keyring.unfinished(cluster)
    for name in CA_SUBJECTS:
        if (end := certificates.expiry(cluster.ca(name) or "")) and end - now < CA_NOTICE:
            yield f"{layout.certificate(name)} ends on {end:%Y-%m-%d}. Run `rotate_ca` before then."


def warnings(cluster: Cluster, left_out: list[str], now: datetime) -> Iterator[str]:
    yield from versions.warnings(cluster)
    yield from version_checks.warnings(cluster, now.date())
    yield from proxy_checks.warnings(cluster)
    yield from runtime_checks.warnings(cluster)
    yield from past_checks.warnings(cluster)
    yield from about_keys(cluster, now)
    yield from exposure.warnings(cluster)
    yield from unset.warnings(cluster)
    yield from keeping.warnings(cluster)
    yield from named_files.warnings(cluster)
    yield from api_document_checks.warnings(cluster)
    yield from mending.warnings(cluster)
    yield from confinement_checks.warnings(cluster)
    yield from plugin_checks.warnings(cluster)
    yield from policy_checks.warnings(cluster)
    yield from kernel_checks.warnings(cluster)
    if left_out:
        yield f"{listing(left_out)}: left out of this run, and still in need of one."
    for host in cluster.hosts.values():
        if host.roles and not host.listed_roles:
            yield f"{host.name} ({host.address}) is a member of the cluster but not in the inventory. It is left alone."
        elif kept := host.roles.difference(host.listed_roles, YURT_MODES):
            yield f"{host.name} has left the group {listing(kept)}, but keeps that role until it is deleted."
    addresses = {host.address for host in cluster.hosts.values()}
    for address, member in (cluster.etcd_members or {}).items():
        if address not in addresses:
            yield f"etcd has a member {member['name']} at {address} that is not in the inventory. It is left alone."
    members = len(cluster.having(ETCD))
    if members and members % 2 == 0:
        yield f"etcd has {members} members, which survive no more failures than {members - 1}. Use an odd number."
    if not resolvers.shared_upstreams(cluster) and any(host.survey for host in cluster.having(CONTROL_PLANE)):
        yield "No usable name server was found, so pods resolve only cluster names. Set slipway_dns_upstreams."
    if own := [
        h.name for h in cluster.surveyed if any(cluster.dns_address in s for s in h.seen.facts.resolvers.values())
    ]:
        yield f"{listing(own)}: the host's resolver names the cluster's DNS, which is down when the host needs it most."
