"""Putting off the workers that need programs, so that a slow one holds up as few hosts as can be."""

from __future__ import annotations

import math
from dataclasses import replace

from ...declarations import Operation
from ...run.deadlines import own_waits
from ..model.cluster import Host
from ..plan import Plan, Work
from .key_steps import TOKEN_SECONDS

# Transfers share the controller's link, so more forks do not shorten them all.
SECONDS_PER_WORKER, MOST_FOR_TRANSFERS = 60, 4 * 3600
# The usual limits of the other steps that may keep a fork long.
INSTALLING_SECONDS = {"software": 900, "preparation": 300}
MOST_TOKEN_SECONDS = 24 * 3600
# These put the programs that were sent to use.
USING_PROGRAMS = ("software", "runtime", "worker", "network", "network_policy")


def add(plan: Plan, operation: Operation) -> None:
    """After tags have chosen the work by its usual phases, and the canaries have held back theirs."""
    if not operation.paces_workers or "nodes" not in plan.cluster_steps or plan.nodes_go_first:
        return
    receiving = [plan.hosts[name] for name, own in plan.host_steps.items() if "binaries" in own]
    plan.late = {host.name for host in receiving if _can_be_late(plan, host)}
    members = [host for host in receiving if host.essential]
    plan.assign(receiving_members=members)
    for host in (host for host in receiving if _installs_meanwhile(plan, host)):
        plan.add(host, "arrival", Work({}))
    for name in plan.late:
        own = plan.host_steps[name]
        if _needs_them_only_in_turn(plan, name):
            own["binaries"] = replace(own["binaries"], in_turn=True)
        if members and not plan.check_mode:
            own["head_start"] = Work({}, best_effort=True)


def add_token_terms(plan: Plan, forks: int) -> None:
    """The token is made before the late and far hosts are prepared. It is deleted as soon as all have joined."""
    if not (work := plan.cluster_steps.get("bootstrap_token")):
        return
    ttl = unrenewed = work.arguments["ttl"]
    if plan.late or plan.far:
        # Half of it must be enough for the call that starts the kubelet, in which packages and the runtime come first.
        ttl = 2 * TOKEN_SECONDS
        transfers = MOST_FOR_TRANSFERS if plan.far else ttl + SECONDS_PER_WORKER * len(plan.late)
        own = sum(spread([_own_seconds(plan, name) for name in hosts], forks) for hosts in (plan.late, plan.far))
        unrenewed = min(MOST_TOKEN_SECONDS, min(MOST_FOR_TRANSFERS, transfers) + own)
    plan.cluster_steps["bootstrap_token"] = Work({**work.arguments, "ttl": ttl, "ttl_unrenewed": unrenewed})


def _own_seconds(plan: Plan, name: str) -> float:
    limit = plan.hosts[name].settings.task_timeout
    installing = sum(limit or seconds for step, seconds in INSTALLING_SECONDS.items() if step in plan.host_steps[name])
    return installing + hook_seconds(plan, name, "prehooks")


def spread(seconds: list[float], forks: int) -> int:
    """The longest that a task takes whose hosts each take that long, if each waits for a free fork."""
    longest = max(seconds, default=0)
    return math.ceil(longest if len(seconds) <= forks else longest + (sum(seconds) - longest) / forks)


def hook_seconds(plan: Plan, host: str, step: str) -> float:
    work = plan.host_steps[host].get(step)
    return own_waits(work.arguments) if work else 0


def _installs_meanwhile(plan: Plan, host: Host) -> bool:
    """The operator's software comes with the programs and before any package. A far host's link is full already."""
    own = plan.host_steps[host.name]
    is_new = "preparation" in own and not host.seen.host.ledger.keys() & {"preparation", "kubelet"}
    return is_new and "software" not in own and host.name not in plan.far and not plan.check_mode


def _can_be_late(plan: Plan, host: Host) -> bool:
    """The proxy of a node that works must know the members as they will be, before those change."""
    follows_members = "local_proxy" in plan.host_steps[host.name] and host.serves("kubelet")
    return not (host.essential or host.name in plan.far or follows_members)


def _needs_them_only_in_turn(plan: Plan, name: str) -> bool:
    own = plan.host_steps[name]
    using = [step for step in USING_PROGRAMS if step in own]
    return any(own[step].in_turn for step in using) and all(plan.waits(name, step) for step in using)
