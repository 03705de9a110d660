"""Whichever operation evicts pods first looks at what all of its evictions would lose."""

from __future__ import annotations

from ..model.serving import api_servers
from ..plan import Plan, Work


def add_check(plan: Plan) -> None:
    force = plan.cluster.settings.drain_force
    drains = (steps["drain"] for steps in (plan.cluster_steps, *plan.host_steps.values()) if "drain" in steps)
    nodes = [node for drain in drains for node in drain.arguments["nodes"]]
    with_ca = _begins_rotation(plan) and not force
    if not (nodes or with_ca):
        return
    arguments = {"nodes": sorted(nodes), "with_ca": with_ca, "force": force}
    if serving := api_servers(plan.cluster, check_mode=True):
        plan.cluster_steps["evictions"] = Work(arguments)
        plan.assign(pod_lister=serving[:1])
    elif turns := sorted(plan.turns, key=plan.far.__contains__):
        # The run itself brings the API back.
        plan.add(plan.hosts[turns[0]], "evictions", Work(arguments, halts=True, in_turn=True))
        plan.helpers["pod_lister"] = plan.helpers["api_server"]


def _begins_rotation(plan: Plan) -> bool:
    """Later, a pod may have been started with the new CA, and need not go."""
    stale, authority = (plan.cluster_steps.get(name) for name in ("stale_pods", "authority"))
    return bool(stale and stale.arguments["evict"] and authority and authority.arguments.get("advance"))
