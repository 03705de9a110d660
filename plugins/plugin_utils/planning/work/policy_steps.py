"""The API's warning about NetworkPolicies that will have no effect."""

from __future__ import annotations

from ....module_utils.components.network_policy import PROGRAM
from ..model import enforcement
from ..model.cluster import Cluster
from ..plan import Plan, Work

UNENFORCED = "This NetworkPolicy has no effect, since nothing in this cluster enforces it."
UNKNOWN = "This NetworkPolicy has no effect unless the cluster's pod network enforces it, which is not known."
PARTLY = "This NetworkPolicy has no effect on the nodes that have no kube-router yet."


def add_warning(plan: Plan) -> None:
    """Only where the survey has not found it as it should be."""
    cluster = plan.cluster
    # A restore brings back the warning of the backup's time.
    held = None if cluster.restoring else enforcement.held(cluster)
    found = held["warning"] if held else None if cluster.formed else ""
    message = _message(cluster, found or "")
    if message != found:
        reason = f"have the API {'warn' if message else 'no longer warn'} that NetworkPolicies have no effect"
        plan.cluster_steps["policy_warning"] = Work({"message": message}, [reason] * (found is not None), can_wait=True)


def _message(cluster: Cluster, found: str) -> str:
    by, settings = enforcement.of(cluster).by, cluster.settings
    if not by:
        if any(enforcement.has_it(host) and not host.selected for host in cluster.hosts.values()):
            return PARTLY
        return UNENFORCED if settings.network in enforcement.BRIDGES or not settings.network_policy else UNKNOWN
    nodes = [host for host in cluster.hosts.values() if host.is_node and by == PROGRAM]
    passed_over = [host for host in nodes if not (enforcement.has_it(host) or (host.survey and host.selected))]
    # A node that was not asked has it, unless this run or an earlier one has left some out.
    may_lack = bool(found) or (enforcement.is_live(cluster) and not enforcement.has_begun(cluster))
    return PARTLY if any(host.serves("kubelet") if host.survey else may_lack for host in passed_over) else ""
