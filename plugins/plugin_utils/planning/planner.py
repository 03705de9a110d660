"""Inventory and surveys -> every refusal at once, or the tasks of the run. A pure function."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from ..declarations import Operation
from ..settings.inventory import Inventory
from ..settings.roles import CONTROL_PLANE
from .checks import adoption_checks, sudo_checks
from .model import backup_policy, maintenance, modelling
from .model.cluster import Silence, Survey
from .plan import Controller, Plan, Refusal
from .schedule import tagging
from .schedule.tasks import schedule
from .work import backup_copies, evicting, leasing, pacing, proofs


def plan(
    operation: Operation,
    inventory: Inventory,
    answers: Mapping[str, Survey | Silence],
    selected: Collection[str],
    controller: Controller,
    problems: Collection[str] = (),
) -> Plan:
    """`problems` are those already found in the operator's input."""
    found, in_play = list(problems), list(controller.in_play or sorted(selected))
    check_hosts(operation, inventory, selected, controller, found)
    cluster = modelling.build(inventory, answers, selected, controller, operation.changes_versions)
    if unfinished := list(adoption_checks.unfinished(cluster, operation.during_adoption)):
        raise Refusal([*found, *unfinished])
    controller = replace(controller, inventory=inventory)
    planner = (controller.foreign and operation.foreign_planner) or operation.planner
    result: Plan = planner(cluster, answers, controller, found)
    result.check_mode = controller.check_mode
    if not found and operation.copies_backups:
        backup_copies.add(result)
        result.shortfalls += backup_policy.shortfalls(result.cluster) if operation.owes_backups else ()
    # Before the gates are added, so that they guard just what is left.
    if not found and controller.left_out:
        found += tagging.narrow(result, operation, schedule(result, operation.order, in_play), controller.left_out)
    found += sudo_checks.refusals(result)
    if not found:
        proofs.add(result, controller, operation)
        evicting.add_check(result)
        pacing.add(result, operation)
        pacing.add_token_terms(result, controller.forks)
    leasing.add_lease(result, controller, found)
    if found:
        raise Refusal(found)
    result.warnings += maintenance.notices(result)
    result.tasks = schedule(result, operation.order, in_play)
    _check_order(result, operation)
    return result


def _check_order(plan: Plan, operation: Operation) -> None:
    planned = {(host, name) for host, own in plan.host_steps.items() for name in own}
    planned |= {("", name) for name in plan.cluster_steps}
    for task in plan.tasks:
        planned -= {("" if task.of_cluster else host, name) for host, names in task.work.items() for name in names}
    if missed := sorted({name for _owner, name in planned}):
        raise Refusal([f"The order of {operation.name} has no place for {', '.join(missed)}. This is Slipway's fault."])


def check_hosts(
    operation: Operation, inventory: Inventory, selected: Collection[str], controller: Controller, found: list[str]
) -> None:
    if not controller.foreign and not any(CONTROL_PLANE in host.roles for host in inventory.hosts.values()):
        found.append("The inventory has no control plane. Put at least one host in the group control_plane.")
        if operation.foreign_planner:
            found.append("For a cluster that Slipway did not build, set slipway_kubeconfig.")
        raise Refusal(found)
    if not (operation.is_role or any(name in inventory.hosts for name in selected)):
        found.append("--limit selects no host of the cluster.")
    elif operation.refuses_limit and any(name not in selected for name in inventory.hosts):
        found.append(f"{operation.name} needs all hosts of the cluster. Run it without --limit.")
        raise Refusal(found)
