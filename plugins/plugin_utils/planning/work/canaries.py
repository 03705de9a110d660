"""Which nodes get a change first, and holding it back from the others until those are proved."""

from __future__ import annotations

import dataclasses

from ....module_utils import layout
from ..model.cluster import Host
from ..plan import Controller, Plan
from . import turns

# These wait for the node's turn, under the name `rest_STEP`.
HELD_STEPS = ("preparation", "runtime", "worker", "network")
TURN_STEPS = ("turn_runtime", "turn_worker", "turn_reboot")
NODE_COMPONENTS = ("preparation", "containerd", "kubelet", "kube-proxy", "network")


def choose(plan: Plan, nodes: list[Host], controller: Controller) -> list[Host]:
    """One for each kind of change. They take the first turns, and the changes of the others wait."""
    if "early_turns" in plan.plays:
        return []
    far, in_turn = set(plan.plays.get("far", ())), {name: at for at, name in enumerate(plan.plays.get("turns", ()))}
    near = [host for host in nodes if host.name not in far]
    waiting = [
        host for host in near if _change(plan, host) and (host.name in in_turn or _can_wait(plan, host, controller))
    ]
    waiting.sort(key=lambda host: (in_turn.get(host.name, len(in_turn)), bool(host.yurt_mode), host.essential))
    # One that has failed its proof goes first again, or each attempt would break one more node.
    failed = [host for host in near if host.seen.unproved and "kubelet" in host.seen.host.ledger][:1]
    by_change: dict[frozenset[str], Host] = {}
    for host in [*failed, *waiting] if waiting else ():
        by_change.setdefault(_change(plan, host), host)
    first = list(by_change.values())
    if len(first) == 1 and waiting == first and not far:
        return []
    if first:
        _hold(plan, waiting)
        turns.put_first(plan, first)
        later = set(plan.plays["turns"])
        plan.assign(canary=first, rest=[host for host in near if host.name not in later and _is_held(plan, host)])
    return first


def _change(plan: Plan, host: Host) -> frozenset[str]:
    steps = plan.host_steps.get(host.name, {})
    names = steps.keys() & {*HELD_STEPS, *TURN_STEPS}
    return frozenset({*names, *(f"restart {each}" for name in names for each in steps[name].restarts)})


def _can_wait(plan: Plan, host: Host, controller: Controller) -> bool:
    """A repair must not wait, nor a node whose way to the API is moving. It may be needed to prove the canary."""
    installed = (name for name in NODE_COMPONENTS if name in host.seen.host.ledger)
    works = turns.in_service(plan.cluster, host, controller) and all(map(host.serves, installed))
    step = plan.host_steps[host.name].get("worker")
    return works and not host.seen.unproved and not (step and f"write {layout.KUBELET_KUBECONFIG}" in step.reasons)


def _is_held(plan: Plan, host: Host) -> bool:
    return any(name.startswith("rest_") for name in plan.host_steps.get(host.name, ()))


def _hold(plan: Plan, hosts: list[Host]) -> None:
    for host in hosts:
        steps = plan.host_steps[host.name]
        steps.update({f"rest_{name}": steps.pop(name) for name in HELD_STEPS if name in steps})
    if step := plan.cluster_steps.get("nodes"):
        # They may need their change to be Ready. Their proof awaits that.
        held = {host.name: {**step.arguments["nodes"][host.name], "wait_ready": False} for host in hosts}
        nodes = {**step.arguments["nodes"], **held}
        plan.cluster_steps["nodes"] = dataclasses.replace(step, arguments={**step.arguments, "nodes": nodes})
