"""`status`: what the surveys say of each host, and what `site` would change."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ....module_utils.components import backup_schedule
from ...pki import certificates
from ..checks import notices, policy_checks, renewals, version_checks
from ..model import backup_policy, exposure
from ..model.cluster import Answers, Cluster, Host, Silence
from ..plan import Controller, Plan
from ..work import backup_copies, release_steps, upkeep
from . import converging

FORMAT = 1


def plan(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    # What would stop `site` needs attention, but is no reason to say nothing.
    attention, problems[:] = list(problems), []
    intended = converging.site(cluster, answers, controller, attention)
    backup_copies.add(intended)
    attention += backup_policy.shortfalls(cluster) if cluster.formed else ()
    hosts = [
        _host(cluster, host, intended, answers)
        for host in cluster.hosts.values()
        if host.name in answers or not host.listed_roles
    ]
    attention += [f"{host['name']}: {concern}" for host in hosts for concern in _concerns(host)]
    attention += [
        reason for step in intended.cluster_steps.values() for reason in step.reasons if reason.startswith("defragment")
    ]
    attention += [
        f"{host.name}: no pod has proved it since it last changed; `site` does"
        for host in cluster.surveyed
        if host.seen.unproved
    ]
    if cluster.formed and cluster.nodes is None:
        attention.append("No API server answers.")
    releases = [
        {key: each[key] for key in ("namespace", "name", "revision", "status")}
        for each in release_steps.surveyed(cluster).values()
        if each["set"]
    ]
    attention += [
        "the Helm release {namespace}/{name}: its revision {revision} is {status}".format(**each)
        for each in releases
        if each["status"] != "deployed"
    ]
    attention += [*notices.about_keys(cluster, controller.now), *renewals.failures(cluster), *upkeep.concerns(cluster)]
    warnings = [*version_checks.warnings(cluster, controller.now.date()), *policy_checks.shortfall(cluster)]
    warnings += exposure.warnings(cluster)
    warnings += renewals.warnings(cluster, controller)
    name = cluster.settings.cluster_name
    status = {"format": FORMAT, "cluster": name, "hosts": hosts, "attention": attention, "warnings": warnings}
    status["releases"] = releases
    return Plan(cluster, read_only=True, status=status, shortfalls=attention, warnings=warnings)


def _host(cluster: Cluster, host: Host, intended: Plan, answers: Answers) -> dict[str, Any]:
    basics = {"name": host.name, "address": host.address, "roles": sorted(host.roles), "reachable": bool(host.survey)}
    node = (cluster.nodes or {}).get(host.node_name)
    basics["ready"] = node and node["ready"]
    if host.survey is None:
        answer = answers.get(host.name)
        return {**basics, "reason": answer.reason if isinstance(answer, Silence) else "it is not in the inventory"}
    survey, units = host.seen, host.seen.host.units
    ledger = survey.host.ledger
    ends = [end for pem in survey.certificates.values() if (end := certificates.expiry(pem))]
    health = {
        name: survey.problems.get(name, "healthy") if units[entry.unit].active else units[entry.unit].state
        for name, entry in ledger.items()
        if entry.unit
    }
    if survey.backup_trouble:
        health[backup_schedule.NAME] = survey.backup_trouble
    return {
        **basics,
        "versions": {name: entry.version for name, entry in ledger.items() if entry.version},
        "units": health,
        "etcd": survey.etcd_status,
        "certificate_expiry": min(ends).isoformat() if ends else None,
        **renewals.of_host(host),
        "last_backup_seconds": None if survey.last_backup is None else round(survey.last_backup),
        "drift": [reason for step in intended.host_steps.get(host.name, {}).values() for reason in step.reasons],
    }


def _concerns(host: dict[str, Any]) -> Iterator[str]:
    if not host["reachable"]:
        yield f"not reached: {host['reason'].splitlines()[0]}"
        return
    if host["ready"] is False:
        yield "its Node is not Ready"
    yield from (f"{name}: {state}" for name, state in host["units"].items() if state != "healthy")
    if drift := host["drift"]:
        yield f"`site` would {drift[0]}" + (f", and {len(drift) - 1} more" if drift[1:] else "")
