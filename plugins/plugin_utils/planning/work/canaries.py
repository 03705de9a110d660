"""Which nodes get a change first, and holding it back from the others until those are proved."""

from __future__ import annotations

from ...declarations import Operation, steps_in_turn
from ..model.cluster import Host
from ..plan import Controller, Plan
from ..specs.kernel_specs import NODE_COMPONENTS
from . import turns
from .host_steps import moves_endpoint


def choose(plan: Plan, nodes: list[Host], controller: Controller, operation: Operation) -> list[Host]:
    """One for each kind of change. They take the first turns, and the changes of the others wait."""
    if plan.nodes_go_first:
        return []
    held = tuple({step.name: None for step in steps_in_turn(*operation.order) if step.needs_proof})
    disturbed = (name for name in plan.turns if any(work.in_turn for work in plan.host_steps[name].values()))
    in_turn = {name: at for at, name in enumerate(disturbed)}
    near = [host for host in nodes if host.name not in plan.far]
    waiting = [
        host
        for host in near
        if _change(plan, host, held) and (host.name in in_turn or _can_wait(plan, host, controller))
    ]
    waiting.sort(key=lambda host: (in_turn.get(host.name, len(in_turn)), bool(host.yurt_mode), host.essential))
    # One that has failed its proof goes first again, or each attempt would break one more node.
    failed = [host for host in near if host.seen.unproved and "kubelet" in host.seen.host.ledger][:1]
    by_change: dict[frozenset[str], Host] = {}
    for host in [*failed, *waiting] if waiting else ():
        by_change.setdefault(_change(plan, host, held), host)
    first = list(by_change.values())
    if len(first) == 1 and waiting == first and not plan.far:
        return []
    plan.canaries = [host.name for host in first]
    plan.held = {host.name: held for host in waiting}
    return first


def _change(plan: Plan, host: Host, held: tuple[str, ...]) -> frozenset[str]:
    steps = plan.host_steps.get(host.name, {})
    names = steps.keys() & held
    upgrades = (f"upgrade {name}" for name in names if steps[name].in_turn)
    return frozenset({*names, *upgrades, *(f"restart {each}" for name in names for each in steps[name].restarts)})


def _can_wait(plan: Plan, host: Host, controller: Controller) -> bool:
    """A repair must not wait, nor a node whose way to the API is moving. It may be needed to prove the canary."""
    installed = (name for name in NODE_COMPONENTS if name in host.seen.host.ledger)
    works = turns.in_service(plan.cluster, host, controller) and all(map(host.serves, installed))
    return works and not host.seen.unproved and not moves_endpoint(plan.host_steps[host.name].get("worker"))
