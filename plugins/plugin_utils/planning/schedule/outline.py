"""The plan, for people."""

from __future__ import annotations

from collections import defaultdict

from ...settings.inventory import listing
from ..plan import Plan

REASONS_SHOWN = 4
# What is lost is always named.
LOSSES = ("remove ", "delete ", "forget ")


def outline(plan: Plan, complete: bool, addon_objects: int = 0, charts: int = 0) -> str:
    """Hosts that need the same share a line. Only the step of the addons can tell which of their objects differ."""
    lines = [f"  {note}" for note in plan.notes]
    names = dict.fromkeys(step.name for task in plan.tasks for step in task.steps)
    for name in names:
        alike = defaultdict(list)
        for host, steps in plan.host_steps.items():
            if name in steps and steps[name].reasons:
                alike[tuple(steps[name].reasons)].append(host)
        for reasons, hosts in alike.items():
            shown = [
                each for at, each in enumerate(reasons) if complete or at < REASONS_SHOWN or each.startswith(LOSSES)
            ]
            shown += [f"and {len(reasons) - len(shown)} more"] if len(shown) < len(reasons) else []
            lines.append(f"  {listing(hosts, len(hosts) if complete else 8)}: {'; '.join(shown)}")
        if name in plan.cluster_steps and plan.cluster_steps[name].reasons:
            lines.append(f"  once: {'; '.join(plan.cluster_steps[name].reasons)}")
    idle = "no host needs a change" + " in these phases" * bool(plan.pending)
    heading = plan.heading or ("" if lines else idle)
    if (addon_objects or charts) and "addons" in names:
        counts = ((charts, "chart"), (addon_objects, "object"))
        listed = " and ".join(f"{count} {noun}{'s' * (count > 1)}" for count, noun in counts if count)
        lines.append(f"  once: compare the addons ({listed}) with the cluster, and apply what differs")
    return "\n".join([f"Plan for the cluster {plan.cluster.settings.cluster_name}: {heading}".strip(), *lines])
