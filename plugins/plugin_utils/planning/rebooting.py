"""Planning `reboot`."""

from __future__ import annotations

from ...module_utils.host.probes import to_record
from ..settings.inventory import listing
from . import cluster_checks, cluster_steps, confirming, converging, host_checks, specs, turns
from .model import Answers, Cluster, Host
from .plan import Controller, Plan, Step


def plan(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    if first := confirming.refusals(cluster):
        problems += first
        return Plan(cluster)
    named = {host.name for host in cluster.named(problems)}
    result = Plan(cluster.selecting(named) if cluster.settings.nodes else cluster)
    hosts = [
        host for host in result.cluster.surveyed if host.selected and (host.seen.identity or {}).get("id") == cluster.id
    ]
    if outsiders := named - {host.name for host in hosts} - {name for name in named if not cluster.hosts[name].survey}:
        problems.append(f"{listing(outsiders)}: not in the cluster, or left out by --limit.")
    problems += [*cluster_checks.renaming(cluster), *host_checks.refusals(cluster, answers)]
    servers = cluster_steps.api_servers(cluster, check_mode=True)
    if not servers:
        problems.append("No API server is serving, so no node can be drained. Run `site` first.")
    if problems:
        return result
    cluster_steps.add_api_access(result, servers, controller)
    for host in hosts:
        result.add(host, "turn_reboot", Step(_arguments(result.cluster, host, controller), ["reboot it"], halts=True))
    turns.add(result, hosts)
    result.shortfalls += converging.unreachable(result.cluster, answers)
    return result


def _arguments(cluster: Cluster, host: Host, controller: Controller) -> dict[str, object]:
    components = (component for each in specs.slices(cluster, host, controller) for component in each.components)
    peers = {
        each.name: {"probes": [to_record(probe) for probe in each.peers.probes], "needed": each.peers.needed}
        for each in components
        if each.peers and each.name in host.seen.host.ledger
    }
    return {"peers": peers, "node_name": host.node_name if host.is_node and cluster.settings.network != "none" else ""}
