"""`status`: what the surveys say of each host, and what `site` would change."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from ...pki import certificates
from ...settings.roles import WORKER
from ...settings.values import version_key
from ..checks import faults, policy_checks, renewals, version_checks
from ..checks.faults import Fault
from ..model import backup_policy, exposure, versions
from ..model.cluster import Answers, Cluster, Host
from ..plan import Controller, Plan
from ..work import backup_copies
from . import converging, converting

FORMAT = 1


def plan(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    # What would stop `site` needs attention, but is no reason to say nothing.
    attention, problems[:] = list(problems), []
    intended, listed = converging.site(cluster, answers, controller, attention), faults.listed(cluster, answers)
    attention += backup_policy.shortfalls(cluster) if cluster.formed else ()
    # Without the chores that follow, which fall due on a healthy cluster too.
    drift = [Fault(text, faults.DRIFT, text) for text in attention]
    drift += [fault for host in listed for fault in _drift(host, intended)]
    backup_copies.add(intended)
    for host in listed:
        found = (*faults.of_host(cluster, host, answers, cluster.nodes), *_drift(host, intended))
        attention += [fault.text for fault in found]
    attention += [
        reason for step in intended.cluster_steps.values() for reason in step.reasons if reason.startswith("defragment")
    ]
    attention += [fault.text for fault in faults.of_cluster(cluster, controller.now)]
    warnings = [*version_checks.warnings(cluster, controller.now.date()), *policy_checks.shortfall(cluster)]
    warnings += exposure.warnings(cluster)
    warnings += renewals.warnings(cluster, controller)
    workloads = next((host.seen.workloads for host in cluster.surveyed if host.seen.workloads is not None), None)
    warnings += [unready(each) for each in workloads or () if each["trouble"]]
    return _result(
        cluster,
        [*faults.seen(cluster, answers, controller.now), *drift],
        hosts=[_host(host, intended, answers, cluster.nodes) for host in listed],
        attention=attention,
        warnings=warnings,
        releases=faults.releases(cluster),
        kubernetes=kubernetes_versions(cluster),
        workloads=workloads,
    )


def of_foreign(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    """Of a cluster that Slipway did not build, it knows only the nodes that it converts."""
    foreign = controller.foreign
    assert foreign is not None
    nodes = [dataclasses.replace(host, roles=host.roles | {WORKER}) for host in converting.targets(cluster, problems)]
    found = [fault for host in nodes for fault in faults.of_host(cluster, host, answers, foreign.nodes)]
    return _result(
        cluster,
        found,
        hosts=[_host(host, Plan(cluster), answers, foreign.nodes) for host in nodes],
        attention=[fault.text for fault in found],
        warnings=[],
        releases=[],
        kubernetes=[foreign.version],
        workloads=[],
    )


def kubernetes_versions(cluster: Cluster) -> list[str]:
    return sorted(versions.running(cluster, "kubernetes"), key=version_key)


def first_expiry(hosts: Iterable[Host]) -> datetime | None:
    pems = {pem for host in hosts for pem in host.seen.certificates.values()}
    return min(filter(None, map(certificates.expiry, pems)), default=None)


def unready(workload: dict[str, Any]) -> str:
    return "{kind} {namespace}/{name} is not ready: {trouble}".format(**workload)


def _result(cluster: Cluster, found: list[Fault], **parts: Any) -> Plan:
    status = {"format": FORMAT, "cluster": cluster.settings.cluster_name, **parts}
    status["faults"] = [fault._asdict() for fault in found]
    return Plan(cluster, read_only=True, status=status, shortfalls=parts["attention"], warnings=parts["warnings"])


def _host(host: Host, intended: Plan, answers: Answers, nodes: dict[str, dict[str, Any]] | None) -> dict[str, Any]:
    basics = {"name": host.name, "address": host.address, "roles": sorted(host.roles), "reachable": bool(host.survey)}
    node = (nodes or {}).get(host.node_name)
    basics["ready"] = node and node["ready"]
    if host.survey is None:
        return {**basics, "reason": faults.why_silent(host, answers)}
    survey, end = host.seen, first_expiry([host])
    return {
        **basics,
        "versions": {name: entry.version for name, entry in survey.host.ledger.items() if entry.version},
        "units": faults.units(host),
        "etcd": survey.etcd_status,
        "certificate_expiry": end and end.isoformat(),
        **renewals.of_host(host),
        "last_backup_seconds": None if survey.last_backup is None else round(survey.last_backup),
        "drift": _reasons(host, intended),
    }


def _reasons(host: Host, intended: Plan) -> list[str]:
    return [reason for step in intended.host_steps.get(host.name, {}).values() for reason in step.reasons]


def _drift(host: Host, intended: Plan) -> Iterator[Fault]:
    if host.survey and (drift := _reasons(host, intended)):
        text = f"{host.name}: `site` would {drift[0]}" + (f", and {len(drift) - 1} more" if drift[1:] else "")
        yield Fault(f"{host.name}/drift", faults.DRIFT, text, host.name)
