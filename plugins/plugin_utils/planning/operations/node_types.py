"""Planning a role in a user's play: `site` for the play's hosts, once it is sure that the play has the right ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ...settings.inventory import listing
from ...settings.roles import CLOUD, CONTROL_PLANE, EDGE, ESSENTIAL_ROLES, ETCD, LOADBALANCE, WORKER
from ..model.cluster import Answers, Cluster, Host, Silence
from ..model.records import record_for
from ..plan import Controller, Plan
from ..work import host_steps
from . import converging

# A role of the collection -> the groups that give a host its type.
ROLES = {
    "control_plane": (CONTROL_PLANE,),
    "etcd": (ETCD,),
    "loadbalance": (LOADBALANCE,),
    "worker": (WORKER,),
    "edge": (EDGE, CLOUD),
}


def planner(role: str) -> Callable[[Cluster, Answers, Controller, list[str]], Plan]:
    def plan(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
        own = [host for host in cluster.hosts.values() if not host.listed_roles.isdisjoint(ROLES[role])]
        # A bare worker in the play of another type waits for its own role.
        others = [host for host in cluster.hosts.values() if host.essential or not converging.is_bare(host)]
        chosen = cluster.selecting({host.name for host in (*own, *others)})
        if refusals := list(_refusals(role, own, chosen, answers, controller)):
            problems += refusals
            return Plan(cluster)
        result = converging.site(chosen, answers, controller, problems, with_addons=False)
        problems += () if problems else _stranding(role, result, answers, controller)
        return result

    return plan


def _refusals(role: str, own: list[Host], cluster: Cluster, answers: Answers, controller: Controller) -> Iterator[str]:
    names, group = {host.name for host in own}, " or ".join(ROLES[role])
    is_shared = not ESSENTIAL_ROLES.isdisjoint(ROLES[role])
    # Other members may be in the play of a shared type, since they must point at it.
    known = cluster.hosts.keys() if is_shared and names.intersection(controller.in_play) else names
    if strangers := set(controller.in_play) - known:
        yield (
            f"{listing(strangers)}: in the play of the role {role}, but not in the inventory's group {group}. List "
            "them there, so that later runs know them too, or take them out of the play."
        )
    changed = {host.name for host in _changed_by_arrivals(cluster)}
    needed = changed | (names if is_shared else set())
    if controller.is_batch and needed:
        yield (
            f"The play of the role {role} has `serial`, but Slipway must see {listing(needed)} together. Take `serial` "
            "away: Slipway changes them one at a time itself."
        )
    elif absent := [n for n in needed if not cluster.hosts[n].selected and not isinstance(answers.get(n), Silence)]:
        why = "a new member changes them too" if changed.intersection(absent) else f"{group} hosts change together"
        yield f"{listing(absent, 100)}: not in the play of the role {role}, but {why}. Add them to its `hosts`."


def _stranding(role: str, plan: Plan, answers: Answers, controller: Controller) -> Iterator[str]:
    """The control-plane hosts are always surveyed, and show whether the nodes' way to the API moves."""
    cluster = plan.cluster
    if all(host_steps.ENDPOINT_STEPS.isdisjoint(steps) for steps in plan.host_steps.values()):
        return
    servers = (host for host in cluster.having(CONTROL_PLANE) if host.serves("kubelet"))
    wanted = (host_steps.steps_for(cluster, host, record_for(cluster, host), controller, []) for host in servers)
    nodes = (host for host in cluster.hosts.values() if host.node_name in (cluster.nodes or {}) and not host.selected)
    absent = [host.name for host in nodes if not isinstance(answers.get(host.name), Silence)]
    if absent and any(host_steps.moves_endpoint(steps.get("worker")) for steps in wanted):
        yield (
            f"{listing(absent, 100)}: not in the play of the role {role}, but the API's endpoint changes, and they "
            "would be left with the old one. Add them to its `hosts`."
        )


def _changed_by_arrivals(cluster: Cluster) -> list[Host]:
    """The hosts that must point at the new members of this play."""
    on_record = (cluster.record or {}).get("members", {}) if cluster.formed else {}
    arriving = {
        role
        for host in cluster.essential
        for role in (host.roles & ESSENTIAL_ROLES).difference(on_record.get(host.node_name, {}).get("roles", ()))
        if host.selected
    }
    nodes = (cluster.nodes or {}) if arriving & {CONTROL_PLANE, LOADBALANCE} else {}
    listed = (host for host in cluster.hosts.values() if host.listed_roles)
    return [host for host in listed if arriving and (host.essential or host.node_name in nodes)]
