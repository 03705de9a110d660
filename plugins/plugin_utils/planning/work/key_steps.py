"""The steps that bring the cluster's keys to the controller, and a token to new kubelets."""

from __future__ import annotations

from ....module_utils.components.backup_schedule import PASSPHRASE
from ...pki import admin, authority
from ...settings.roles import CONTROL_PLANE
from ..model import backup_policy, keyring
from ..model.cluster import Cluster
from ..plan import Plan, Step


def add_keys(plan: Plan) -> None:
    cluster = plan.cluster
    sent = {host: steps["credentials"].arguments for host, steps in plan.host_steps.items() if "credentials" in steps}
    if any(each["copies"] or each["leaves"] or each["bootstrap_endpoint"] for each in sent.values()):
        accepted = list(cluster.keys.accepted) if cluster.keys else []
        paths = list(authority.paths(cluster.manages_etcd))
        arguments: dict[str, object] = {"paths": paths, "source": _source_of_keys(cluster)}
        plan.cluster_steps["authority"] = Step(arguments, [f"accept {path} as it is now" for path in accepted])
        lenders = {}
        if cluster.keys and cluster.key_holders:
            lenders = keyring.lenders(cluster, cluster.key_holders[0])
            arguments.update(rebuilt=dict(cluster.keys.rebuilt), accepted=accepted)
        if any(PASSPHRASE in each["copies"] for each in sent.values()) and (lender := backup_policy.of(cluster).lender):
            lenders.setdefault(lender.name, []).append(PASSPHRASE)
        arguments["lent"] = add_lending(plan, lenders)
        plan.assign(key_holder=cluster.key_holders[:1] or cluster.having(CONTROL_PLANE)[:1])
        # That spares `api_access` a call to the same host.
        if (holder := plan.plays["key_holder"]) == plan.plays.get("api_server") and holder[0] not in plan.host_steps:
            paths += [path for path in admin.PATHS if path not in paths]
            plan.cluster_steps["api_access"].arguments["has_keys"] = True
    joining = [host for host, each in sent.items() if each["bootstrap_endpoint"]]
    if joining and "api_access" in plan.cluster_steps:
        plan.cluster_steps["bootstrap_token"] = Step({})
        # Only the hosts that were prepared hold this run's token.
        plan.plays["driver"] = joining


def add_lending(plan: Plan, lenders: dict[str, list[str]]) -> list[str]:
    """`lenders` maps hosts to the files to read there. Returns all of those."""
    if lenders:
        plan.cluster_steps["lend_keys"] = Step({"paths": lenders})
        plan.plays["key_lenders"] = list(lenders)
    return [path for paths in lenders.values() for path in paths]


def _source_of_keys(cluster: Cluster) -> str:
    return "host" if cluster.key_holders else "backup" if cluster.keys else "new"
