"""Planning `cleanup`: take the whole cluster down, as far as that can be done."""

from __future__ import annotations

from ...module_utils import layout
from ..settings.inventory import listing
from ..settings.roles import CONTROL_PLANE, ETCD
from . import cluster_checks, cluster_steps, hook_steps
from .model import Answers, Cluster, Host
from .plan import Controller, Plan, Step

# Finalizers that nothing will clear must not hold up the rest for long.
API_SECONDS = 120


def plan(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    problems += cluster_checks.unconfirmed(
        cluster, "cleanup deletes the cluster, all of its data, and the backups on its hosts"
    )
    for host in cluster.surveyed:
        if host.seen.identity and host.seen.identity["id"] != cluster.id and host.seen.formed:
            problems.append(cluster_checks.belongs_elsewhere(host))
    result = Plan(cluster, "take it down", leaving=cluster.surveyed)
    if servers := [host for host in cluster.having(CONTROL_PLANE) if host.serves("kube-apiserver")]:
        cluster_steps.add_api_access(result, servers, controller, best_effort=True)
        result.cluster_steps["api_access"].arguments["output_dir"] = ""
        # Only addons can have made anything outside the hosts. All other objects go with etcd.
        result.cluster_steps["addons"] = Step({"state": "absent", "timeout": API_SECONDS}, best_effort=True)
    for host in cluster.surveyed:
        add_cleaning(result, host)
    hook_steps.add_departures(result, controller, "cleanup")
    if silent := [host.name for host in cluster.hosts.values() if host.name in answers and not host.survey]:
        result.shortfalls.append(f"{listing(silent, 100)}: not reached, so all that Slipway put there is left.")
    known = {host.node_name for host in cluster.hosts.values() if host.listed_roles}
    members = {*(host.node_name for host in cluster.essential), *(n for host in servers for n in host.seen.nodes or {})}
    if unlisted := members - known:
        result.shortfalls.append(f"{listing(unlisted, 100)}: in the cluster but not in the inventory, and so left.")
    if not cluster.manages_etcd:
        result.advice.append("The external etcd still holds the cluster's data, under /registry.")
    return result


def add_cleaning(result: Plan, host: Host) -> None:
    if not (host.seen.has_state and host.seen.facts.root):
        return
    arguments = {"cluster_name": result.cluster.settings.cluster_name}
    result.add(host, "remove_services", Step(arguments, ["stop and remove its services"], best_effort=True))
    if ETCD in host.roles or "etcd" in host.seen.host.ledger:
        result.add(host, "remove_etcd", Step(arguments, ["remove etcd and delete its data"], best_effort=True))
    backups = "" if host.seen.last_backup is None else f", with the backups in {layout.BACKUP_DIR}"
    result.add(host, "clean", Step(arguments, [f"remove all else that Slipway put there{backups}"], best_effort=True))
