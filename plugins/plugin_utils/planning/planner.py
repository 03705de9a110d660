"""Inventory and surveys -> every refusal at once, or the steps that each host needs. A pure function."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from ..settings.inventory import Inventory
from ..settings.roles import CONTROL_PLANE
from . import stages
from .checks import sudo_checks
from .model import backup_policy, modelling
from .model.cluster import Silence, Survey
from .operations import (
    bundling,
    cleanup,
    converging,
    converting,
    deleting,
    foreign_nodes,
    rebooting,
    restoring,
    rotating,
    saving,
    status,
)
from .plan import Controller, Plan, Refusal
from .work import backup_copies, evicting, leasing, proofs

OPERATIONS = {
    "site": converging.site,
    "join": converging.join,
    "delete": deleting.plan,
    "cleanup": cleanup.plan,
    "convert": converting.convert,
    "revert": converting.revert,
    "status": status.plan,
    "reboot": rebooting.plan,
    "backup": saving.plan,
    "restore": restoring.plan,
    "rotate_ca": rotating.plan,
    "bundle": bundling.plan,
}
WHOLE_CLUSTER = ("delete", "cleanup", "restore", "rotate_ca")
WITH_BACKUP_COPIES = ("site", "join", "delete", "backup", "restore")
WITH_CANARY = ("site", "reboot")
WITH_VERSIONS = ("site", "restore", "status", "bundle")


def plan(
    operation: str,
    inventory: Inventory,
    answers: Mapping[str, Survey | Silence],
    selected: Collection[str],
    controller: Controller,
    problems: Collection[str] = (),
) -> Plan:
    """`problems` are those already found in the operator's input."""
    found = list(problems)
    if not controller.foreign and not any(CONTROL_PLANE in host.roles for host in inventory.hosts.values()):
        found.append("The inventory has no control plane. Put at least one host in the group control_plane.")
        found += ["For a cluster that Slipway did not build, set slipway_kubeconfig."] * (
            operation in ("convert", "revert")
        )
        raise Refusal(found)
    if not any(name in inventory.hosts for name in selected):
        found.append("--limit selects no host of the cluster.")
    elif operation in WHOLE_CLUSTER and any(name not in selected for name in inventory.hosts):
        found.append(f"{operation} needs all hosts of the cluster. Run it without --limit.")
        raise Refusal(found)
    cluster = modelling.build(inventory, answers, selected, controller, operation in WITH_VERSIONS)
    if controller.foreign:
        result = foreign_nodes.plan(operation, cluster, answers, controller, found)
    else:
        result = OPERATIONS[operation](cluster, answers, controller, found)
    if not found and operation in WITH_BACKUP_COPIES:
        backup_copies.add(result)
        result.shortfalls += backup_policy.shortfalls(result.cluster) if operation in ("site", "join") else ()
    found += sudo_checks.refusals(result)
    if not found:
        proofs.add(result, controller, with_canary=operation in WITH_CANARY)
        evicting.add_check(result)
    leasing.add_lease(result, controller, found)
    if found:
        raise Refusal(found)
    stages.assign_plays(result, selected, controller.check_mode)
    return result
