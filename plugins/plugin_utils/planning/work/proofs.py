"""Which nodes must be proved with a pod, and from where."""

from __future__ import annotations

from typing import Any

from ...declarations import Operation, steps_in
from ...settings.inventory import listing
from ...settings.roles import CONTROL_PLANE
from ..model import addresses
from ..model.cluster import Host
from ..plan import Controller, Plan, Work
from . import canaries

# With two, one that is broken would make the other seem so.
WITNESSES = 3
# For deleting the pods.
END_SECONDS, END_SECONDS_PER_NODE = 60, 0.5


def add(plan: Plan, controller: Controller, operation: Operation) -> None:
    if controller.check_mode or "api_access" not in plan.cluster_steps:
        return
    changing = {step.name for step in steps_in(*operation.order) if step.needs_proof}
    # No pod can prove a node while tags leave out something that it needs and that does not run.
    down = {host: {name for name, work in own.items() if work.is_down} for host, own in plan.pending.items()}
    if not plan.cluster.formed and any(names and plan.hosts[host].essential for host, names in down.items()):
        return
    unready = {host for host, names in down.items() if names & changing}
    spared = unready | {host.name for host in plan.leaving}
    nodes = [host for host in plan.cluster.surveyed if host.is_node and host.selected and host.name not in spared]
    network = controller.network_digest if "network_objects" in plan.cluster_steps else ""
    if not (due := [host for host in nodes if _is_due(plan, host, changing, network)]):
        return
    first = canaries.choose(plan, due, controller, operation) if operation.has_canary else []
    witnesses = _witnesses(plan, "canary", first) if first else []
    for host in first:
        arguments = _arguments(plan, [host], witnesses, canary=True)
        reason = "prove it with a pod before other nodes change"
        plan.add(host, "canary", Work(arguments, [reason], halts=True, in_turn=True))
        plan.add(host, "canary_end", Work(arguments, in_turn=True))
    arguments = {**_arguments(plan, due, _witnesses(plan, "proof", due), False), "network": network}
    plan.cluster_steps.update(
        proof=Work(arguments, [f"prove {listing(host.name for host in due)} with a pod"]),
        proof_end=Work({**arguments, "timeout": END_SECONDS + END_SECONDS_PER_NODE * len(due)}),
    )
    plan.assign(proof=due)


def add_to_turns(plan: Plan, batches: list[list[str]]) -> None:
    """Each batch is proved in its own turn, and none at the end."""
    nodes = [[plan.hosts[name] for name in batch if plan.hosts[name].is_node] for batch in batches]
    witnesses = _witnesses(plan, "canary", [host for hosts in nodes for host in hosts])
    for hosts in nodes:
        arguments = {**_arguments(plan, hosts, witnesses, canary=False), "halts": True}
        for host in hosts:
            plan.add(host, "canary", Work(arguments, ["prove it with a pod"], halts=True, in_turn=True))
            plan.add(host, "canary_end", Work(arguments, halts=True, in_turn=True))


def _is_due(plan: Plan, host: Host, changing: set[str], network: str) -> bool:
    # A node that an earlier run left unproved is not the business of `delete` or `reboot`.
    is_owed = host.seen.unproved and "nodes" in plan.cluster_steps
    changes = not changing.isdisjoint(plan.host_steps.get(host.name, ()))
    return is_owed or changes or network not in ("", host.seen.proved_network)


def _witnesses(plan: Plan, name: str, hosts: list[Host]) -> list[Host]:
    proved = {host.name for host in hosts}
    able = [
        host
        for host in (plan.cluster.surveyed if hosts else ())
        if host.is_node and host.yurt_mode != "edge" and (host.name in proved or host.serves("kubelet"))
    ]
    witnesses = sorted(able, key=lambda host: (host.name in proved, not host.essential))[:WITNESSES]
    plan.assign(**{f"{name}_witnesses": witnesses})
    return witnesses


def _arguments(plan: Plan, hosts: list[Host], witnesses: list[Host], canary: bool) -> dict[str, Any]:
    cluster = plan.cluster
    return {
        "canary": canary,
        # A restore must not go on to delete the old data.
        "halts": cluster.restoring,
        "nodes": {host.name: _node(host, [each for each in witnesses if each is not host]) for host in hosts},
        "witnesses": {host.name: host.node_name for host in witnesses},
        "image": cluster.pause_image,
        "network_is_yours": cluster.settings.network == "none",
        "awaiting_hooks": [host.node_name for host in hosts if _has_posthook(plan, host)],
        "service_address": str(cluster.service_range[1]),
        "dns_name": f"kubernetes.default.svc.{cluster.settings.dns_domain}",
        "dns_is_down": any("coredns" in plan.host_steps.get(host.name, ()) for host in cluster.essential)
        and not any(host.serves("coredns") for host in cluster.having(CONTROL_PLANE)),
    }


def _has_posthook(plan: Plan, host: Host) -> bool:
    steps = (plan.host_steps.get(host.name, {}).get("posthooks"), plan.cluster_steps.get("cluster_posthooks"))
    return any(step and step.arguments["batches"] for step in steps)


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
    subnet = addresses.subnet(link)
    return not any(addresses.address(other.address) in subnet for other in others)
