"""Looking after etcd's space and its alarms."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...settings.inventory import listing
from ...settings.roles import ETCD
from ..model import membership
from ..model.cluster import Cluster
from ..plan import Plan, Work

MIB = 1024 * 1024
DEFAULT_QUOTA = 2048 * MIB
NEARLY_FULL = 0.8
RAISE_QUOTA = "Raise quota-backend-bytes in slipway_etcd_args"
ALARMS = {
    "NOSPACE": "It takes no writes. `site` frees space and clears the alarm.",
    "CORRUPT": "The members' data differ. See docs/recovery.md.",
}


def quota_of(cluster: Cluster) -> int:
    """The smallest counts, since one member's alarm stops the writes of all."""
    quotas = [str(host.settings.etcd_args.get("quota-backend-bytes", "")) for host in cluster.having(ETCD)]
    return min((int(each) for each in quotas if each.isdecimal() and int(each)), default=DEFAULT_QUOTA)


def concerns(cluster: Cluster) -> Iterator[str]:
    statuses = {host.name: host.seen.etcd_status for host in cluster.surveyed if host.seen.etcd_status}
    names = {status.get("id"): name for name, status in statuses.items()}
    raised = [each for status in statuses.values() for each in status.get("alarms", ())]
    for alarm in sorted({each["alarm"] for each in raised}):
        ids = {each["member"] for each in raised if each["alarm"] == alarm}
        members = listing(names.get(each) or (f"the member {int(each):x}" if each else "the cluster") for each in ids)
        yield f"{members}: etcd has raised the alarm {alarm}. {ALARMS.get(alarm, '')}".strip()
    quota = quota_of(cluster)
    for name, status in statuses.items():
        if status["size"] > NEARLY_FULL * quota:
            cure = "Run `site` to defragment it" if status["in_use"] < status["size"] - 0.1 * quota else RAISE_QUOTA
            yield (
                f"{name}: etcd's database takes {status['size'] // MIB} MiB of its quota of {quota // MIB} MiB, at "
                f"which all writes stop. {cure}."
            )


def why_defragment(status: dict[str, Any], quota: int) -> str | None:
    unused = status["size"] - status["in_use"]
    if status["out_of_space"]:
        return "its space alarm is raised"
    if unused > max(100 * MIB, status["size"] / 2) or (status["size"] > NEARLY_FULL * quota and unused > 0.1 * quota):
        return f"{unused // MIB} of its {status['size'] // MIB} MiB are unused"
    return None


def add_defragmentation(plan: Plan) -> None:
    members = membership.holding_data(plan.cluster)
    quota = quota_of(plan.cluster)
    statuses = ((host, host.seen.etcd_status) for host in members if host.selected)
    due = [(host, reason) for host, status in statuses if status and (reason := why_defragment(status, quota))]
    # Otherwise a member could not be spared; an alarm cannot wait for that.
    all_present = len(members) == len(plan.cluster.having(ETCD))
    if due and (all_present or any((host.seen.etcd_status or {})["out_of_space"] for host, _reason in due)):
        plan.cluster_steps["etcd_upkeep"] = Work(
            {
                "members": [host.address for host in members],
                "defragment": [host.address for host, _ in due],
                "quota": quota,
            },
            [f"defragment etcd on {host.name}: {reason}" for host, reason in due],
            can_wait=True,
        )
        plan.assign(etcd_member=members[:1])


def add_inherited_alarms(plan: Plan) -> None:
    """Before others join a recovered member, which under an alarm would never be healthy."""
    members = membership.holding_data(plan.cluster)
    arguments = {"members": [host.address for host in members], "defragment": [], "quota": quota_of(plan.cluster)}
    plan.cluster_steps["etcd_upkeep"] = Work({**arguments, "inherits": True})
    plan.assign(etcd_member=members[:1])
