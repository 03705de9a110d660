"""One run at a time for each cluster."""

from __future__ import annotations

import math

from ....module_utils.host.records.lease import describe
from ...settings.roles import CONTROL_PLANE
from ..plan import Controller, Plan, Work
from . import pacing, turns

# Steps on control-plane hosts renew it, but none runs there while the workers are at work. So does each turn.
BASE_SECONDS = 900
SECONDS_PER_HOST = 5
SECONDS_PER_TURN = 900
# However slow the hosts' transfers and hooks may be, a dead run must not keep others out for days.
MOST_FOR_SLOW_HOSTS = 4 * 3600
# Each of these steps may last two turns.
LONG = {"stale_pods", "stale_tokens", "rewrite", "rewrite_first"}


def add_lease(plan: Plan, controller: Controller, problems: list[str]) -> None:
    settings = plan.cluster.settings
    hosts = [host for _name, host in sorted(plan.hosts.items()) if CONTROL_PLANE in host.roles and host.survey]
    leases = [host.seen.lease for host in hosts if host.seen.lease]
    # A host that was down when a run ended still has that run's lease.
    over = controller.dead_holders | {lease["holder"]["id"] for lease in leases if lease["released"]}
    held = [lease for lease in leases if lease["remaining"] and lease["holder"]["id"] not in over]
    if lease := max(held, key=lambda each: float(each["remaining"]), default=None):
        notice = f"Another run holds this cluster's lease: {describe(lease)}."
        if settings.break_lease or controller.check_mode or plan.read_only:
            plan.warnings.append(notice)
        else:
            # What else looks wrong may be that run's unfinished work.
            problems[:] = [
                f"{notice} Wait for it. If it is dead, the lease expires in {lease['remaining']:.0f} s; "
                "`-e slipway_break_lease=true` breaks it."
            ]
    has_work = (
        plan.host_steps or plan.leaving or any(step.reasons or step.leased for step in plan.cluster_steps.values())
    )
    if controller.check_mode or plan.read_only or not (has_work or held):
        return
    # Cleaning must not leave a lease on a host that has nothing else.
    hosts = [host for host in hosts if host.seen.has_state or host not in plan.leaving]
    term = _seconds(plan, controller.forks)
    arguments = {
        "holder": dict(controller.holder),
        "seconds": term,
        "seen": {host.name: host.seen.lease["holder"]["id"] if host.seen.lease else "" for host in hosts},
    }
    if hosts:
        plan.cluster_steps.update(lease=Work(arguments), release=Work(arguments, best_effort=True))
        plan.assign(lessors=hosts)
        turns.add_renewals(plan, term)


def _seconds(plan: Plan, forks: int) -> int:
    """For one turn, and for all that is no turn."""
    batches = bool(plan.turns) + 2 * len(LONG & plan.cluster_steps.keys())
    # Far hosts may share a link, so their transfers count one after another. Late workers count as one.
    transfers = turns.TRANSFER_SECONDS * (len(plan.far) + bool(plan.late))
    hooks = sum(
        pacing.spread([pacing.hook_seconds(plan, name, step) for name in plan.host_steps], forks)
        for step in ("prehooks", "posthooks")
    )
    slow = min(MOST_FOR_SLOW_HOSTS, transfers + hooks)
    # Nothing renews it while charts are awaited.
    limit = max((host.settings.task_timeout or 0 for host in plan.hosts.values()), default=0)
    charts = sum(max(limit, step.arguments["ready_seconds"]) for step in plan.cluster_steps.values() if step.leased)
    hosts = SECONDS_PER_HOST * len(plan.host_steps)
    return BASE_SECONDS + hosts + SECONDS_PER_TURN * batches + slow + math.ceil(charts)
