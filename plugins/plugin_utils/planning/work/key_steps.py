"""The steps that bring the cluster's keys to the controller, and a token to new kubelets."""

from __future__ import annotations

from ....module_utils.components.backup_schedule import PASSPHRASE
from ...pki import authority
from ...settings.roles import CONTROL_PLANE
from ..model import backup_policy, keyring
from ..model.cluster import Cluster
from ..plan import Plan, Work

TOKEN_SECONDS = 1800


def add_keys(plan: Plan, **options: object) -> None:
    """`options` are a restore's or a rotation's."""
    sent = {host: steps["credentials"].arguments for host, steps in plan.host_steps.items() if "credentials" in steps}
    if any(each["copies"] or each["leaves"] or each["bootstrap_endpoint"] for each in sent.values()):
        _add_authority(plan, any(PASSPHRASE in each["copies"] for each in sent.values()), options)
    joining = [host for host, each in sent.items() if each["bootstrap_endpoint"]]
    if joining and "api_access" in plan.cluster_steps:
        plan.cluster_steps["bootstrap_token"] = Work({"ttl": TOKEN_SECONDS, "joining": joining})
        # What then changes in the cluster, changes for their sake.
        plan.helpers["driver"] = joining


def _add_authority(plan: Plan, with_passphrase: bool, options: dict[str, object]) -> None:
    cluster = plan.cluster
    holder = (cluster.key_holders or cluster.having(CONTROL_PLANE))[0]
    keys = cluster.keys
    lenders = keyring.lenders(cluster, holder if cluster.key_holders else None)
    if with_passphrase and (lender := backup_policy.of(cluster).lender):
        lenders.setdefault(lender.name, []).append(PASSPHRASE)
    accepted = list(cluster.keys.accepted) if cluster.keys else []
    arguments = {
        "paths": authority.paths(cluster.manages_etcd),
        "source": _source_of_keys(cluster),
        "lent": add_lending(plan, lenders),
        **({"rebuilt": dict(keys.rebuilt), "accepted": accepted, "archived": keys.archived} if keys else {}),
        **options,
    }
    plan.cluster_steps["authority"] = Work(
        arguments, [f"accept {path} as it is now" for path in accepted], can_wait=True
    )
    plan.assign(key_holder=[holder])


def add_lending(plan: Plan, lenders: dict[str, list[str]]) -> list[str]:
    """`lenders` maps hosts to the files to read there. Returns all of those."""
    if lenders:
        plan.cluster_steps["lend_keys"] = Work({"paths": lenders}, can_wait=True)
        plan.helpers["key_lenders"] = list(lenders)
    return [path for paths in lenders.values() for path in paths]


def _source_of_keys(cluster: Cluster) -> str:
    return "host" if cluster.key_holders else "backup" if cluster.keys else "new"
