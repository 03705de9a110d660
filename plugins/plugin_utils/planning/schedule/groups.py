"""The conditions and the groups of hosts that operations name. Their docstrings appear in the manual."""

from __future__ import annotations

from collections.abc import Callable

from ...declarations import Step
from ..model.cluster import Host
from ..plan import Plan

Groups = list[list[str]]


def early(plan: Plan) -> Groups:
    """all but the late workers and the far hosts"""
    return [sorted(plan.host_steps.keys() - plan.late - plan.far)]


def near(plan: Plan) -> Groups:
    """all but the far hosts"""
    return [sorted(plan.host_steps.keys() - plan.far)]


def far(plan: Plan) -> Groups:
    """the far hosts"""
    return [sorted(plan.far)]


def near_turns(plan: Plan) -> Groups:
    """in turn"""
    return _batches(plan, [name for name in plan.turns if name not in plan.far])


def far_turns(plan: Plan) -> Groups:
    """the far hosts, in turn"""
    return _batches(plan, [name for name in plan.turns if name in plan.far])


def after_canary(plan: Plan) -> Groups:
    """the nodes that have waited for the canaries"""
    return [sorted(plan.held.keys() - set(plan.turns))]


def workers_first(plan: Plan) -> Groups:
    """the workers first, while there is still a cluster to leave"""
    return [[name for name in sorted(plan.host_steps) if plan.hosts[name].essential == last] for last in (False, True)]


def down(step: Step) -> Callable[[Plan], Groups]:
    def hosts(plan: Plan) -> Groups:
        """where it is down"""
        return [[host.name for host in _down(plan, step) if not plan.check_mode]]

    return hosts


def new(step: Step) -> Callable[[Plan], Groups]:
    def hosts(plan: Plan) -> Groups:
        """where it is new"""
        return [[host.name for host in _down(plan, step) if not _takes_turn(plan, host, step)]]

    return hosts


def rolling(step: Step) -> Callable[[Plan], Groups]:
    def hosts(plan: Plan) -> Groups:
        """one host at a time"""
        due = [host for host in _needing(plan, step) if _takes_turn(plan, host, step)]
        return [[host.name] for host in sorted(due, key=lambda host: host.serves(step.gate))]

    return hosts


def one_by_one(name: str, told: str) -> Callable[[Plan], Groups]:
    """The hosts that the planner has assigned under that name."""

    def hosts(plan: Plan) -> Groups:
        return [[host] for host in plan.helpers.get(name, ())]

    hosts.__doc__ = told
    return hosts


def returns(plan: Plan) -> bool:
    """if hosts go back to kubeadm"""
    return "returning" in plan.helpers


def moves(plan: Plan) -> bool:
    """if hosts are yet to move"""
    return "moving_later" in plan.helpers


def finishes(plan: Plan) -> bool:
    """once all have moved"""
    return "finishing" in plan.helpers


def has_far_hosts(plan: Plan) -> bool:
    """if edge hosts need programs"""
    return bool(plan.far)


def far_hosts_follow_turns(plan: Plan) -> bool:
    """if edge hosts need programs, and other nodes have had turns"""
    return bool(plan.far and near_turns(plan))


def nodes_go_first(plan: Plan) -> bool:
    """if an upgrade is backed out"""
    return plan.nodes_go_first


def members_go_first(plan: Plan) -> bool:
    """unless an upgrade is backed out"""
    return not nodes_go_first(plan)


def network_follows_kubelets(plan: Plan) -> bool:
    """if it has a chart, and kubelets are yet to start"""
    return plan.network_follows_kubelets


def network_goes_first(plan: Plan) -> bool:
    """unless it follows the kubelets"""
    return not network_follows_kubelets(plan)


def dns_in_pods(plan: Plan) -> bool:
    """if CoreDNS runs in pods"""
    return plan.cluster.settings.dns_mode == "pod"


def dns_goes_first(plan: Plan) -> bool:
    """if a new cluster has late workers, and CoreDNS runs on the hosts"""
    return bool(plan.late) and not (plan.cluster.formed or dns_in_pods(plan))


def dns_follows_nodes(plan: Plan) -> bool:
    """if CoreDNS runs on the hosts, and has not gone first"""
    return not (dns_in_pods(plan) or dns_goes_first(plan))


def _batches(plan: Plan, names: list[str]) -> Groups:
    alone = [name for name in names if name in plan.canaries or plan.hosts[name].essential]
    others, size = [name for name in names if name not in alone], plan.cluster.settings.batch_size
    return [*([name] for name in alone), *(others[at : at + size] for at in range(0, len(others), size))]


def _needing(plan: Plan, step: Step) -> list[Host]:
    return [plan.hosts[name] for name, own in sorted(plan.host_steps.items()) if step.name in own]


def _down(plan: Plan, step: Step) -> list[Host]:
    return [host for host in _needing(plan, step) if not host.serves(step.gate)]


def _takes_turn(plan: Plan, host: Host, step: Step) -> bool:
    """A first start finishes together with the others. One that was only down may still be due for a change."""
    return not step.gate or plan.check_mode or step.gate in host.seen.host.ledger
