"""Which nodes must be proved with a pod, and which one gets a change before the others."""

from __future__ import annotations

import dataclasses
from ipaddress import ip_address, ip_network
from typing import Any

from ..settings.inventory import listing
from . import edge_steps, turns
from .model import Cluster, Host
from .plan import Controller, Plan, Step

# These wait for the canary's proof, under the name `rest_STEP`.
HELD_STEPS = ("preparation", "runtime", "worker", "network")
TURN_STEPS = ("turn_runtime", "turn_worker", "turn_reboot")
# After any of these, pods may no longer work on the node.
CHANGING_STEPS = frozenset({*HELD_STEPS, *TURN_STEPS, *edge_steps.HUB_STEPS, "open_ports", "unredirect", "edge_dns"})
NODE_COMPONENTS = ("preparation", "containerd", "kubelet", "kube-proxy", "network")
# With two, one that is broken would make the other seem so.
WITNESSES = 3


def add(plan: Plan, controller: Controller, with_canary: bool) -> None:
    if controller.check_mode or "api_access" not in plan.cluster_steps:
        return
    leaving = {host.name for host in plan.leaving}
    nodes = [host for host in plan.cluster.surveyed if host.is_node and host.selected and host.name not in leaving]
    # A node that an earlier run left unproved is not the business of `delete` or `reboot`.
    makes_up = "nodes" in plan.cluster_steps
    due = [
        host
        for host in nodes
        if _has_any(plan, host, CHANGING_STEPS) or (makes_up and (host.seen.unproved or _gains_network(plan, host)))
    ]
    if not due:
        return
    reasons = [f"prove {listing(host.name for host in due)} with a pod"]
    arguments = _arguments(plan, "proof", due)
    plan.cluster_steps.update(proof=Step(arguments, reasons), proof_end=Step(arguments))
    plan.assign(proof=due)
    if with_canary and "early_turns" not in plan.plays:
        _add_canary(plan, [host for host in due if _works(plan.cluster, host, controller)])


def _has_any(plan: Plan, host: Host, steps: frozenset[str] | tuple[str, ...]) -> bool:
    return not plan.host_steps.get(host.name, {}).keys().isdisjoint(steps)


def _gains_network(plan: Plan, host: Host) -> bool:
    had = (host.seen.identity or {}).get("fixed", {}).get("slipway_network")
    return had == "none" != plan.cluster.settings.network


def _works(cluster: Cluster, host: Host, controller: Controller) -> bool:
    """One that does not has nothing to lose, and its repair must not wait."""
    installed = (name for name in NODE_COMPONENTS if name in host.seen.host.ledger)
    return turns.in_service(cluster, host, controller) and all(map(host.serves, installed))


def _add_canary(plan: Plan, working: list[Host]) -> None:
    far, in_turn = set(plan.plays.get("far", ())), {name: at for at, name in enumerate(plan.plays.get("turns", ()))}
    near = [host for host in working if host.name not in far]
    changing = [host for host in near if host.name in in_turn or _has_any(plan, host, HELD_STEPS)]

    def rank(host: Host) -> tuple[Any, ...]:
        # One that failed its proof stays the canary, or each attempt would break one more node.
        return not host.seen.unproved, in_turn.get(host.name, len(in_turn)), bool(host.yurt_mode), host.essential

    canary = min([*changing, *(host for host in near if host.seen.unproved)], key=rank, default=None)
    rest = [host for host in changing if host is not canary]
    if canary is None or not (rest or far):
        return
    arguments = _arguments(plan, "canary", [canary])
    plan.add(canary, "canary", Step(arguments, ["prove it with a pod before other nodes change"], halts=True))
    plan.add(canary, "canary_end", Step(arguments))
    turns.put_first(plan, canary)
    for host in rest:
        steps = plan.host_steps[host.name]
        steps.update({f"rest_{name}": steps.pop(name) for name in HELD_STEPS if name in steps})
    plan.assign(canary=[canary], rest=[host for host in rest if host.name not in in_turn])
    if step := plan.cluster_steps.get("nodes"):
        # They may need their change to be Ready. The last proof awaits them.
        held = {host.name: {**step.arguments["nodes"][host.name], "wait_ready": False} for host in rest}
        nodes = {**step.arguments["nodes"], **held}
        plan.cluster_steps["nodes"] = dataclasses.replace(step, arguments={**step.arguments, "nodes": nodes})


def _arguments(plan: Plan, name: str, hosts: list[Host]) -> dict[str, Any]:
    cluster = plan.cluster
    proved = {host.name for host in hosts}
    able = [
        host
        for host in cluster.surveyed
        if host.is_node and host.yurt_mode != "edge" and (host.name in proved or host.serves("kubelet"))
    ]
    witnesses = sorted(able, key=lambda host: (host.name in proved, not host.essential))[:WITNESSES]
    plan.assign(**{f"{name}_witnesses": witnesses})
    return {
        "canary": name == "canary",
        "nodes": {host.name: _node(host, [each for each in witnesses if each is not host]) for host in hosts},
        "witnesses": {host.name: host.node_name for host in witnesses},
        "image": cluster.settings.pause_image,
        "network_is_yours": cluster.settings.network == "none",
        "service_address": str(cluster.service_range[1]),
        "dns_name": f"kubernetes.default.svc.{cluster.settings.dns_domain}",
    }


def _node(host: Host, witnesses: list[Host]) -> dict[str, str]:
    elsewhere = (
        "it is an edge node on another network" if host.yurt_mode == "edge" and _is_apart(host, witnesses) else ""
    )
    return {
        "name": host.node_name,
        "why_unreached": elsewhere or ("" if witnesses else "no other node is in this run"),
        # With its dummy interface, the hub stands in for the API's Service.
        "why_no_service": "" if host.seen.facts.has_dummy_links else elsewhere,
    }


def _is_apart(host: Host, others: list[Host]) -> bool:
    link = host.link() or {}
    subnet = ip_network((link["address"], link["prefix"]), strict=False)
    return not any(ip_address(other.address) in subnet for other in others)
