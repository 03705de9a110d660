"""`diagnose`: ask each host that answers, and one API server, and write the archive. Nothing stops it."""

from __future__ import annotations

from ..model.cluster import Answers, Cluster, Silence
from ..plan import Controller, Plan, Work

# A closing step keeps only the deadline that it is given.
WRITING_SECONDS = 1800


def plan(cluster: Cluster, answers: Answers, controller: Controller, _problems: list[str]) -> Plan:
    result = Plan(cluster, read_only=True, check_mode=controller.check_mode)
    for host in (host for host in cluster.hosts.values() if host.selected and host.name in answers):
        answer = answers[host.name]
        # What broke its survey may show in its logs.
        if not (isinstance(answer, Silence) and answer.unreachable):
            result.add(host, "evidence", Work({"names": [host.name, host.node_name]}, best_effort=True))
    # With --limit it may be another host, since only an API server knows the Secrets that must be hidden.
    servers = [host for host in cluster.surveyed if _runs_api(cluster, host.name)]
    servers.sort(key=lambda host: (not host.serves("kube-apiserver"), host.seen.nodes is None, not host.selected))
    if servers:
        result.cluster_steps["api_evidence"] = Work({}, best_effort=True)
        result.assign(api_server=servers[:1])
    arguments = {"hosts": sorted(result.host_steps), "folder": controller.output_dir, "timeout": WRITING_SECONDS}
    arguments["names"] = sorted({name for host in cluster.hosts.values() for name in (host.name, host.node_name)})
    result.cluster_steps["diagnosis"] = Work(arguments)
    return result


def _runs_api(cluster: Cluster, name: str) -> bool:
    unit = cluster.hosts[name].seen.host.units.get("kube-apiserver")
    return bool(unit and unit.active)
