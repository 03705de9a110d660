"""Planning `reboot`."""

from __future__ import annotations

from dataclasses import replace

from ...settings.inventory import listing
from ..checks import cluster_checks, confirming, host_checks
from ..model.cluster import Answers, Cluster, Host
from ..model.serving import api_servers
from ..plan import Controller, Plan, Work
from ..specs import host_specs
from ..work import cluster_steps, turns
from . import converging

ALL = "all"


def plan(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    if first := confirming.refusals(cluster):
        problems += first
        return Plan(cluster)
    named, means_all = _named(cluster, problems)
    result = Plan(cluster if means_all else cluster.selecting(named))
    hosts = [
        host for host in result.cluster.surveyed if host.selected and (host.seen.identity or {}).get("id") == cluster.id
    ]
    if outsiders := named - {host.name for host in hosts} - {name for name in named if not cluster.hosts[name].survey}:
        problems.append(f"{listing(outsiders)}: not in the cluster, or left out by --limit.")
    problems += [*cluster_checks.renaming(cluster), *host_checks.refusals(cluster, answers)]
    servers = api_servers(cluster, check_mode=True)
    if not servers:
        problems.append("No API server is serving, so no node can be drained. Run `site` first.")
    if problems:
        return result
    cluster_steps.add_api_access(result, servers, controller.output_dir)
    for host in hosts:
        arguments = _arguments(result.cluster, host, controller)
        result.add(host, "reboot", Work(arguments, ["reboot it"], halts=True, in_turn=True))
    turns.add_drains(result, hosts)
    result.shortfalls += converging.unreachable(result.cluster, answers)
    return result


def _named(cluster: Cluster, problems: list[str]) -> tuple[set[str], bool]:
    """The hosts in slipway_nodes, and whether it has the word for all."""
    words = cluster.settings.nodes
    names = [word for word in words if word.lower() != ALL]
    if not words:
        problems.append(
            f"slipway_nodes is not set, or empty. Name the hosts, such as `-e slipway_nodes=w3,w4`, or `{ALL}`."
        )
    elif names != words and (namesake := cluster.find(ALL)):
        problems.append(
            f"slipway_nodes has `{ALL}`, which may mean every host or only {namesake.name}. List the hosts, and give "
            "that one by its address."
        )
    hosts = replace(cluster, settings=replace(cluster.settings, nodes=names)).named(problems)
    return {host.name for host in hosts}, names != words


def _arguments(cluster: Cluster, host: Host, controller: Controller) -> dict[str, object]:
    components = (component for each in host_specs.slices(cluster, host, controller) for component in each.components)
    peers = turns.peers(host, components)
    return {"peers": peers, "node_name": host.node_name if host.is_node and cluster.settings.network != "none" else ""}
