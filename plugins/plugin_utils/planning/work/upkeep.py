"""Looking after etcd's space."""

from __future__ import annotations

from typing import Any

from ...settings.roles import ETCD
from ..model import membership
from ..plan import Plan, Work

MIB = 1024 * 1024
DEFAULT_QUOTA = 2048 * MIB


def why_defragment(status: dict[str, Any], quota: int) -> str | None:
    unused = status["size"] - status["in_use"]
    if status["out_of_space"]:
        return "its space alarm is raised"
    if unused > max(100 * MIB, status["size"] / 2) or (status["size"] > 0.8 * quota and unused > 0.1 * quota):
        return f"{unused // MIB} of its {status['size'] // MIB} MiB are unused"
    return None


def add_defragmentation(plan: Plan) -> None:
    members = membership.holding_data(plan.cluster)
    quotas = [str(host.settings.etcd_args.get("quota-backend-bytes", "")) for host in plan.cluster.having(ETCD)]
    quota = min((int(each) for each in quotas if each.isdecimal() and int(each)), default=DEFAULT_QUOTA)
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
