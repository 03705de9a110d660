"""Who enforces the cluster's NetworkPolicies, or why nobody does."""

from __future__ import annotations

from typing import Any, NamedTuple

from ....module_utils import pod_networks
from ....module_utils.agents import routes
from ....module_utils.components.network_policy import PROGRAM
from .cluster import Cluster, Host

PROJECT = "kube_router"
# The networks that kube-router runs beside -> the bridge of their pods.
BRIDGES = {"bridge": routes.BRIDGE, "flannel": pod_networks.UPSTREAM["flannel"].links[0]}
NETWORK = "network"
# The part of the cluster's record that names the enforcer. A backup has it too.
ON_RECORD = "policy_enforcer"


class Enforcement(NamedTuple):
    # PROGRAM, NETWORK or nobody.
    by: str = ""
    why_not: str = ""


def of(cluster: Cluster) -> Enforcement:
    """As it will be after this run."""
    settings, is_stated = cluster.settings, "network_policy" in cluster.given
    if settings.network == "calico":
        return Enforcement(NETWORK)
    if not settings.network_policy:
        return Enforcement(why_not="slipway_network_policy is false")
    if settings.network not in BRIDGES:
        if is_stated or _on_record(cluster) == NETWORK:
            return Enforcement(NETWORK)
        return Enforcement(why_not="that is up to your own pod network. If it does, set slipway_network_policy to true")
    if has_begun(cluster):
        return Enforcement(PROGRAM)
    if bundle_lacks_it(cluster):
        return Enforcement(why_not="slipway_bundle lacks kube-router. Make the bundle again with this Slipway")
    if cluster.formed and (cluster.restoring or not cluster.changes_versions):
        return Enforcement(why_not="it has no kube-router yet, which `site` installs")
    if is_live(cluster) and not is_stated and held(cluster) is None:
        return Enforcement(why_not="no API server has said which policies it holds. Run `site` again once one answers")
    return Enforcement(PROGRAM)


def is_wanted(cluster: Cluster) -> bool:
    """Whether the settings call for kube-router."""
    return cluster.settings.network_policy and cluster.settings.network in BRIDGES


def runs_on(cluster: Cluster, host: Host) -> bool:
    """Whether the node is to have kube-router. One that has it by a run with --limit keeps it."""
    return of(cluster).by == PROGRAM or (cluster.settings.network_policy and has_it(host))


def has_it(host: Host) -> bool:
    return host.survey is not None and PROGRAM in host.seen.host.ledger


def has_begun(cluster: Cluster) -> bool:
    return _on_record(cluster) == PROGRAM or any(map(has_it, cluster.essential))


def is_live(cluster: Cluster) -> bool:
    return cluster.formed and any("kubelet" in host.seen.host.ledger for host in cluster.essential if host.survey)


def bundle_lacks_it(cluster: Cluster) -> bool:
    return bool(cluster.settings.bundle) and PROJECT not in (*cluster.held_versions, *cluster.settings.packaged)


def held(cluster: Cluster) -> dict[str, Any] | None:
    """As an API server has told it, if one was asked."""
    told = (host.seen.network_policies for host in cluster.essential if host.survey)
    return next(filter(None, told), None)


def for_record(cluster: Cluster) -> dict[str, str]:
    by = of(cluster).by
    return {ON_RECORD: by} if by and cluster.settings.network != "calico" else {}


def _on_record(cluster: Cluster) -> str:
    return str((cluster.record or {}).get("kept", {}).get(ON_RECORD, ""))
