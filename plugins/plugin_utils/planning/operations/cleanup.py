"""Planning `cleanup`: take the whole cluster down, as far as that can be done."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils import layout
from ....module_utils.components import trust
from ...settings.inventory import listing
from ...settings.roles import CONTROL_PLANE, ETCD
from ..checks import cluster_checks, confirming, past_checks
from ..model.cluster import Answers, Cluster, Host, Unreached
from ..plan import Controller, Plan, Work
from ..work import cluster_steps, hook_steps

# Finalizers that nothing will clear must not hold up the rest for long.
API_SECONDS = 120


def plan(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    backups = ", ".join(sorted({name for host in cluster.surveyed for name in host.seen.backups}))
    problems += cluster_checks.unconfirmed(
        cluster,
        "cleanup deletes the cluster and all of its data"
        + f", with the backups on its hosts: {backups}" * bool(backups),
    )
    for host in cluster.surveyed:
        record = host.seen.identity
        if (
            record
            and record["id"] != cluster.id
            and (host.seen.formed or record["name"] != cluster.settings.cluster_name)
        ):
            problems.append(cluster_checks.belongs_elsewhere(host))
        elif confirming.is_another(host):
            problems.append(
                f"{confirming.another_machine(host)} Correct its address, take {host.name} out of the inventory, or "
                f"if this is the machine meant, set slipway_node_name to {(record or {})['node_name']}."
            )
        else:
            problems += bystanders(host)
    result = Plan(cluster, "take it down", leaving=cluster.surveyed)
    if servers := [host for host in cluster.having(CONTROL_PLANE) if host.serves("kube-apiserver")]:
        cluster_steps.add_api_access(result, servers, output_dir="", best_effort=True)
        # Only addons can have made anything outside the hosts. All other objects go with etcd.
        result.cluster_steps["addons"] = Work({"state": "absent", "timeout": API_SECONDS}, best_effort=True)
    for host in cluster.surveyed:
        add_cleaning(result, host)
    hook_steps.add_departures(result, controller, "cleanup")
    if silent := [host.name for host in cluster.hosts.values() if host.name in answers and not host.survey]:
        result.shortfalls.append(
            Unreached(f"{listing(silent, 100)}: not reached, so all that Slipway put there is left.")
        )
    known = {host.node_name for host in cluster.hosts.values() if host.listed_roles}
    members = {*(host.node_name for host in cluster.essential), *(n for host in servers for n in host.seen.nodes or {})}
    if unlisted := members - known:
        result.shortfalls.append(f"{listing(unlisted, 100)}: in the cluster but not in the inventory, and so left.")
    if not cluster.manages_etcd:
        result.advice.append("The external etcd still holds the cluster's data, under /registry.")
    return result


def meant(cluster: Cluster, host: Host) -> dict[str, str]:
    """What the step checks again on the machine."""
    record = host.seen.identity or {"id": cluster.id}
    return {"cluster_name": cluster.settings.cluster_name, "cluster_id": record["id"], "node_name": host.node_name}


def bystanders(host: Host) -> Iterator[str]:
    """What is not the cluster's, and would go with it."""
    record = host.seen.identity
    if record:
        yield from past_checks.of_leaving(host)
    if record and "etcd" in host.seen.host.ledger and ETCD not in record["roles"] and host.seen.formed:
        yield (
            f"{host.name}: it also runs an etcd that is not the cluster's own, whose data would be deleted. First "
            "remove that with the module slipway.k8s.etcd and `state: absent`, which keeps the data."
        )


def _is_stranger(cluster: Cluster, host: Host) -> bool:
    """It has what the collection's modules install, but nothing says that this cluster put it there."""
    ledger = host.seen.host.ledger
    return host.seen.identity is None and bool(ledger) and (cluster.record is not None or trust.NAME not in ledger)


def add_cleaning(result: Plan, host: Host) -> None:
    if not (host.seen.has_state and host.seen.facts.root):
        return
    if _is_stranger(result.cluster, host):
        found = listing(host.seen.host.ledger)
        result.warnings.append(f"{host.name}: the machine is no member of this cluster, so it keeps its {found}.")
        return
    arguments = meant(result.cluster, host)
    result.add(host, "remove_services", Work(arguments, ["stop and remove its services"], best_effort=True))
    if ETCD in host.roles or "etcd" in host.seen.host.ledger:
        result.add(host, "remove_etcd", Work(arguments, ["remove etcd and delete its data"], best_effort=True))
    reasons = ["remove all else that Slipway put there"]
    if host.seen.backups:
        reasons.append(f"delete its backups in {layout.BACKUP_DIR}: {', '.join(host.seen.backups)}")
    result.add(host, "clean", Work(arguments, reasons, best_effort=True))
