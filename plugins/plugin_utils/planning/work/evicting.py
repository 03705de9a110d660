"""Whichever operation evicts pods first looks at what all of its evictions would lose."""

from __future__ import annotations

from dataclasses import replace

from ..plan import Plan, Step
from . import cluster_steps

EVICTING_STEPS = ("drain", "turn_drain", "stale_pods")


def add_check(plan: Plan) -> None:
    force = plan.cluster.settings.drain_force
    nodes = []
    for steps in (plan.cluster_steps, *plan.host_steps.values()):
        for name in steps.keys() & EVICTING_STEPS:
            nodes += steps[name].arguments.get("nodes", [])
            if force:
                steps[name] = replace(steps[name], arguments={**steps[name].arguments, "force": True})
    with_ca = _begins_rotation(plan) and not force
    if not (nodes or with_ca):
        return
    step = Step({"nodes": sorted(nodes), "with_ca": with_ca, "force": force})
    if serving := cluster_steps.api_servers(plan.cluster, check_mode=True):
        plan.cluster_steps["evictions"] = step
        plan.assign(pod_lister=serving[:1])
    elif plan.plays.get("turns") and (first := plan.host_steps[plan.plays["turns"][0]]):
        # The run itself brings the API back.
        first["turn_evictions"] = replace(step, halts=True)


def _begins_rotation(plan: Plan) -> bool:
    """Later, a pod may have been started with the new CA, and need not go."""
    stale, authority = (plan.cluster_steps.get(name) for name in ("stale_pods", "authority"))
    return bool(stale and stale.arguments["evict"] and authority and authority.arguments.get("advance"))
