"""Edge hosts that need programs come after the others, so that a slow link holds up no other host."""

from __future__ import annotations

import dataclasses

from ...run.deadlines import LONGER_TASK_SECONDS
from ..plan import Plan, Step

# The token must outlast the transfers. It is deleted as soon as the hosts have joined.
TOKEN_SECONDS = 4 * 3600


def defer(plan: Plan) -> None:
    far = {name for name, own in plan.host_steps.items() if "binaries" in own and plan.hosts[name].yurt_mode == "edge"}
    # On the way back from an upgrade, every node comes before the control plane.
    if not far or "nodes" not in plan.cluster_steps or "early_turns" in plan.plays:
        return
    plan.plays["far"] = sorted(far)
    turns = plan.plays.get("turns", [])
    plan.plays["turns"] = [name for name in turns if name not in far]
    plan.plays["far_turns"] = [name for name in turns if name in far]
    _split_nodes(plan, far)
    if "bootstrap_token" in plan.cluster_steps:
        plan.cluster_steps["bootstrap_token"] = Step({"ttl": TOKEN_SECONDS})


def seconds(plan: Plan) -> int:
    """How long their transfers may take. The number of forks is not known, so they count one after another."""
    return min(TOKEN_SECONDS, round(LONGER_TASK_SECONDS["binaries"]) * len(plan.plays.get("far", ())))


def _split_nodes(plan: Plan, far: set[str]) -> None:
    step = plan.cluster_steps["nodes"]
    nodes = step.arguments["nodes"]
    # The far hosts still need the bootstrap token.
    near = {"nodes": {name: node for name, node in nodes.items() if name not in far}, "drop_tokens": False}
    rest = {"nodes": {name: node for name, node in nodes.items() if name in far}, "known": None}
    plan.cluster_steps["nodes"] = dataclasses.replace(step, arguments={**step.arguments, **near})
    plan.cluster_steps["far_nodes"] = dataclasses.replace(step, arguments={**step.arguments, **rest})
