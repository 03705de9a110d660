"""Planning `reboot`, and what `maintain` shares with it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...settings.inventory import listing
from ...settings.roles import CONTROL_PLANE, ETCD, LOADBALANCE
from ..checks import cluster_checks, confirming, host_checks
from ..model.cluster import Answers, Cluster, Host
from ..model.serving import api_servers
from ..plan import Controller, Plan, Work
from ..specs import host_specs
from ..work import cluster_steps, turns
from . import converging

ALL = "all"


def plan(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    result, hosts = choose(cluster, answers, controller, problems)
    for host in hosts:
        arguments = arguments_for(result.cluster, host, controller)
        result.add(host, "reboot", Work(arguments, ["reboot it"], halts=True, in_turn=True))
    turns.add_drains(result, hosts)
    result.warnings += outages(cluster, hosts)
    result.shortfalls += converging.unreachable(result.cluster, answers)
    return result


def choose(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> tuple[Plan, list[Host]]:
    """A plan with the way to the API, and the hosts that are to take turns. There are none if the run is refused."""
    if first := confirming.refusals(cluster) or list(confirming.outdated(cluster.surveyed)):
        problems += first
        return Plan(cluster), []
    named, means_all = _named(cluster, problems)
    result = Plan(cluster if means_all else cluster.selecting(named))
    hosts = [
        host for host in result.cluster.surveyed if host.selected and (host.seen.identity or {}).get("id") == cluster.id
    ]
    if outsiders := named - {host.name for host in hosts} - {name for name in named if not cluster.hosts[name].survey}:
        problems.append(f"{listing(outsiders)}: not in the cluster, or left out by --limit.")
    elif left_out := {name for name in named if not cluster.hosts[name].selected}:
        problems.append(f"{listing(left_out)}: in slipway_nodes, but left out by --limit.")
    problems += [*cluster_checks.renaming(cluster), *host_checks.refusals(cluster, answers)]
    servers = api_servers(cluster, check_mode=True)
    if not servers:
        problems.append("No API server is serving, so no node can be drained. Run `site` first.")
    if problems:
        return result, []
    cluster_steps.add_api_access(result, servers, controller.output_dir)
    chosen = {host.name for host in hosts}
    if bare := [host.name for host in result.cluster.surveyed if host.selected and host.name not in chosen]:
        result.warnings.append(f"{listing(bare, 100)}: not in the cluster, and so left out.")
    return result, hosts


def outages(cluster: Cluster, hosts: list[Host]) -> Iterator[str]:
    """No gate helps where the others can never do without a host."""
    for role, least in ((CONTROL_PLANE, 2), (ETCD, 3), (LOADBALANCE, 2)):
        count = len(cluster.having(role))
        if count < least and (names := [host.name for host in hosts if role in host.roles]):
            yield (
                f"{listing(names)}: the API does not answer while such a host is down, since the cluster has only "
                f"{count} with the role {role}. Pods on other nodes keep running."
            )
            return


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


def arguments_for(cluster: Cluster, host: Host, controller: Controller) -> dict[str, object]:
    components = (component for each in host_specs.slices(cluster, host, controller) for component in each.components)
    peers = turns.peers(host, components)
    return {"peers": peers, "node_name": host.node_name if host.is_node and cluster.settings.network != "none" else ""}
