"""Narrowing a plan to the phases that --tags and --skip-tags choose.

A run may be killed anywhere, so the next finishes any beginning of one. What needs care is a step that overtakes
another, and a beginning that leaves the cluster out of service.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ...declarations import API, CLUSTER, Operation, Step
from ...settings.inventory import listing
from ..model.serving import api_servers
from ..plan import Plan, Task, Work
from ..work.host_steps import ENDPOINT_STEPS, moves_endpoint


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
        names = listing({item.phase for item in dropped}, 20)
        return [f"{operation.name} is safe only as a whole, and the tags leave out {names}. Run it without them."]
    if not api_servers(plan.cluster, check_mode=True) and (causes := _before_the_api(plan, items, dropped)):
        if phases := {item.phase for item in items if item.step.on == API and item.phase not in left_out}:
            return [_refusal(phases, causes)]
        dropped += [item for item in items if item.step.always]
    if refusals := list(_overtaking(plan, items, dropped)) or list(_cutting_off(items, dropped, left_out)):
        return refusals
    plan.skipped = {(item.step.name, item.phase) for item in dropped if item.owner == CLUSTER}
    staying = {i.step.name for i in items if i.owner == CLUSTER and (i.step.name, i.phase) not in plan.skipped}
    plan.cluster_steps = {name: work for name, work in plan.cluster_steps.items() if name in staying}
    for item in dropped:
        if item.owner != CLUSTER:
            plan.host_steps[item.owner].pop(item.step.name, None)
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


def _before_the_api(plan: Plan, items: list[_Item], dropped: list[_Item]) -> list[_Item]:
    """What is left out of the members' way to a first API server."""
    earlier = set(map(id, itertools.takewhile(lambda item: not item.step.always, items)))
    of_members = (item for item in dropped if item.owner != CLUSTER and plan.hosts[item.owner].essential)
    return [item for item in of_members if id(item) in earlier and not item.work.can_wait]


def _cutting_off(items: list[_Item], dropped: list[_Item], left_out: Collection[str]) -> Iterator[str]:
    moving = {item.phase for item in items if item.step.name in ENDPOINT_STEPS and item.phase not in left_out}
    if moving and (stranded := [item for item in dropped if moves_endpoint(item.work)]):
        yield (
            f"{listing(moving)} cannot run without {listing({item.phase for item in stranded})}: the API's endpoint "
            f"changes, and {listing({item.owner for item in stranded})} would be left with the old one."
        )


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
