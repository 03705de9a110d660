"""Narrowing a plan to the phases that --tags and --skip-tags choose.

A run may be killed anywhere, so any beginning of one is safe. What needs care is a step that overtakes another.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ...declarations import API, Operation, Step
from ...settings.inventory import listing
from ..model.serving import api_servers
from ..plan import Plan, Task, Work

CLUSTER = ""


@dataclass(frozen=True)
class _Item:
    owner: str
    phase: str
    step: Step
    work: Work


def narrow(plan: Plan, operation: Operation, tasks: list[Task], left_out: Collection[str]) -> list[str]:
    """Takes the steps of those phases out of the plan. Returns the refusals."""
    items = list(_items(plan, tasks))
    dropped = [item for item in items if item.phase in left_out and not item.step.always]
    if dropped and not operation.takes_tags:
        phases = listing({item.phase for item in dropped}, 20)
        return [f"{operation.name} is safe only as a whole, and the tags leave out {phases}. Run it without them."]
    if _is_unbuilt(plan, dropped) and not api_servers(plan.cluster, check_mode=True):
        needs_api = [item for item in items if item.step.on == API and item.phase not in left_out]
        if needs_api:
            return [_refusal({item.phase for item in needs_api}, _unfinished(items, dropped, needs_api[0]))]
        dropped += [item for item in items if item.step.always]
    if refusals := list(_overtaking(plan, items, dropped)):
        return refusals
    for item in dropped:
        if item.owner == CLUSTER:
            plan.cluster_steps.pop(item.step.name, None)
        elif plan.host_steps[item.owner].pop(item.step.name, None):
            plan.pending.setdefault(item.owner, {})[item.step.name] = item.work
    plan.host_steps = {host: own for host, own in plan.host_steps.items() if own}
    # The token is made with the keys.
    if "authority" not in plan.cluster_steps:
        plan.cluster_steps.pop("bootstrap_token", None)
    plan.advice[:0] = _summary(dropped)
    return []


def _items(plan: Plan, tasks: list[Task]) -> Iterator[_Item]:
    for task in tasks:
        for step in task.steps:
            if task.of_cluster:
                yield _Item(CLUSTER, task.phase, step, plan.cluster_steps[step.name])
            else:
                hosts = (host for host, names in task.work.items() if step.name in names)
                yield from (_Item(host, task.phase, step, plan.host_steps[host][step.name]) for host in hosts)


def _is_unbuilt(plan: Plan, dropped: list[_Item]) -> bool:
    return any(
        item.owner != CLUSTER and plan.hosts[item.owner].essential and not item.work.can_wait for item in dropped
    )


def _unfinished(items: list[_Item], dropped: list[_Item], before: _Item) -> list[_Item]:
    earlier = {id(item) for item in items[: items.index(before)]}
    return [item for item in dropped if id(item) in earlier and not item.work.can_wait]


def _overtaking(plan: Plan, items: list[_Item], dropped: list[_Item]) -> Iterator[str]:
    """A step builds on the earlier ones of the cluster, of its members, and of the hosts that it is about."""
    is_dropped = set(map(id, dropped))
    passed: list[_Item] = []
    foundations: dict[str, list[_Item]] = defaultdict(list)
    blocked: set[str] = set()
    causes: dict[int, _Item] = {}
    for item in items:
        if id(item) in is_dropped:
            passed.append(item)
            if not item.work.can_wait:
                is_shared = item.owner == CLUSTER or plan.hosts[item.owner].essential
                foundations[CLUSTER if is_shared else item.owner].append(item)
        elif not (item.step.always or item.step.stands_alone or item.step.closing):
            nodes = item.work.arguments.get("nodes", ()) if item.owner == CLUSTER else ()
            owners = {CLUSTER, item.owner, *nodes} & foundations.keys()
            needed = [each for owner in owners for each in foundations[owner]]
            needed += (
                [each for each in passed if each.work.reasons] if item.step.needs_all and item.work.reasons else []
            )
            blocked.update([item.phase] if needed else [])
            causes.update({id(each): each for each in needed})
    if blocked:
        yield _refusal(blocked, list(causes.values()))


def _refusal(blocked: set[str], causes: list[_Item]) -> str:
    phases = list(dict.fromkeys(item.phase for item in causes))
    first = next((item for item in causes if item.work.reasons and item.owner), None)
    example = f" ({first.owner}: {first.work.reasons[0]})" if first else ""
    return (
        f"{listing(blocked, 20)} cannot run alone, since it builds on work that the tags leave out{example}. "
        f"Run these phases too: {','.join(phases)}. Or run without tags."
    )


def _summary(dropped: list[_Item]) -> list[str]:
    pending, unseen = defaultdict(set), []
    for item in dropped:
        if item.work.reasons:
            pending[item.phase].add(item.owner or "the cluster")
        elif item.owner == CLUSTER and item.step.on == API and not item.step.always:
            unseen.append(item.phase)
    lines = [f"Left pending by the tags: {phase} on {listing(hosts)}." for phase, hosts in pending.items()]
    return [*lines, *([f"Not compared, because of the tags: {', '.join(dict.fromkeys(unseen))}."] if unseen else [])]
