"""Planning `delete`: the rest of the cluster stops pointing at the hosts, and then they leave it."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterator

from ...settings.inventory import listing
from ...settings.roles import CONTROL_PLANE, ETCD, WORKER
from ...settings.variables import HostSettings
from ..checks import cluster_checks, confirming
from ..model import exposure, membership
from ..model.cluster import Answers, Cluster, Host
from ..model.records import record_for
from ..plan import Controller, Plan, Work
from ..work import cluster_steps, edge_steps, hook_steps, key_steps
from . import cleanup, converging


def plan(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    targets = _targets(cluster, problems)
    names = {host.name for host in targets}
    cluster = exposure.noting(cluster, {host.node_name for host in targets if not (host.survey and host.seen.identity)})
    # A host that is not set up stays as it is: that is for `site`.
    rest = cluster.without(names | {host.name for host in cluster.hosts.values() if cluster.is_new(host)})
    repoints = any(host.essential for host in targets)
    set_up = {name for name, host in rest.hosts.items() if host.survey is None or host.seen.identity}
    # So does one that must first join etcd, which admits nobody while a member that is to leave is down.
    set_up -= {host.name for host in rest.having(ETCD) if membership.why_join(cluster, host)}
    result = Plan(rest.selecting(set_up if repoints else ()), leaving=targets)
    refusals = [*_mistakes(cluster, rest, targets)] or ([*_refusals(cluster, rest, targets)] if targets else [])
    problems += refusals
    if refusals or not targets:
        return result
    if repoints and converging.is_plannable(result.cluster, answers, controller, problems):
        # The hosts stay on record to the end, so that a run that is cut short can find them again.
        converging.add_host_steps(result, controller, problems, lambda host: _record(result.cluster, host))
        result.shortfalls += converging.unreachable(result.cluster, answers)
    if problems:
        return result
    api_steps = ("metrics_services", *(("dns", "policy_warning", "verify") if repoints else ()))
    cluster_steps.add_api_steps(result, controller, api_steps)
    if repoints and "api_access" in result.cluster_steps:
        edge_steps.add_cluster_side(result)
    key_steps.add_keys(result)
    _add_departure(result, cluster)
    hook_steps.add_departures(result, controller, "delete")
    return result


def _record(cluster: Cluster, host: Host) -> dict[str, object]:
    return host.seen.identity or record_for(cluster, host)


def _targets(cluster: Cluster, problems: list[str]) -> list[Host]:
    if not cluster.settings.nodes:
        problems.append("slipway_nodes is not set. Name the hosts to remove, such as `-e slipway_nodes=w3,w4`.")
    elif not cluster.formed:
        problems.append("None of the hosts that answered is in a cluster. To undo an unfinished deploy, use `cleanup`.")
        return []
    targets, names_at = {}, _names_by_address(cluster)
    for word in cluster.settings.nodes:
        if len(meanings := names_at[word.lower()]) > 1:
            problems.append(f"slipway_nodes names {word}, which may mean any of {listing(meanings)}. Name one of them.")
        elif host := cluster.find(word) or _unlisted(cluster, word.lower()):
            targets[host.name] = _with_traces(cluster, host)
        else:
            problems.append(f"slipway_nodes names {word}, which is neither in the inventory nor in the cluster.")
    return [targets[name] for name in sorted(targets)]


def _names_by_address(cluster: Cluster) -> dict[str, set[str]]:
    """The node names that have had each."""
    listed = ((host.node_name, host.address) for host in cluster.hosts.values())
    known = ((name, address) for name, address, _roles in _traces(cluster) if name != address)
    names = defaultdict(set)
    for name, address in (*listed, *known):
        names[address].add(name)
    return names


def _traces(cluster: Cluster) -> Iterator[tuple[str, str, list[str]]]:
    """The name, address and roles of whatever the cluster still knows."""
    for survey in (host.seen for host in cluster.surveyed if (host.seen.identity or {}).get("id") == cluster.id):
        members = (survey.identity or {}).get("members", {})
        yield from ((name, member["address"], member["roles"]) for name, member in members.items())
        yield from ((name, node["address"], [WORKER]) for name, node in (survey.nodes or {}).items())
    yield from ((each["name"] or address, address, [ETCD]) for address, each in (cluster.etcd_members or {}).items())


def _unlisted(cluster: Cluster, word: str) -> Host | None:
    for name, address, _roles in _traces(cluster):
        if word in (name, address):
            listed = (host for host in cluster.hosts.values() if host.node_name == name)
            return next(listed, Host(name, name, address, frozenset(), frozenset(), HostSettings(), None, False))
    return None


def _with_traces(cluster: Cluster, host: Host) -> Host:
    """A host that is dead or wiped cannot say what it was."""
    if host.survey and host.survey.identity:
        # The cluster knows it by its old address, if it has moved.
        return dataclasses.replace(host, address=host.survey.identity["address"])
    traces = [(address, roles) for name, address, roles in _traces(cluster) if name == host.node_name]
    roles = host.roles.union(*(roles for _address, roles in traces))
    return dataclasses.replace(host, roles=roles, address=next((each for each, _ in traces if each), host.address))


def _mistakes(cluster: Cluster, rest: Cluster, targets: list[Host]) -> Iterator[str]:
    """A stale entry must cost no machine its data, and no live node its pods."""
    yield from confirming.unfinished_restore(cluster)
    known = {name for name, _address, _roles in _traces(cluster)}
    for host in targets:
        unlist = f"take {host.name} out of the inventory"
        if host.node_name in known:
            unlist += f" and run `delete` for {host.node_name} again, which then touches no machine"
        if host.survey and host.seen.identity and host.seen.identity["id"] != cluster.id:
            yield cluster_checks.belongs_elsewhere(host)
        elif confirming.is_another(host):
            yield f"{confirming.another_machine(host)} Correct its address; or, if that host is dead, {unlist}."
        elif namesake := next((other for other in rest.hosts.values() if _clash(host, other)), None):
            yield (
                f"{host.name}: {namesake.name} has its node name or address, and would be removed with it. If "
                f"{host.name} is dead, take it out of the inventory."
            )
        elif address := confirming.namesake_at(cluster, host):
            yield (
                f"{host.name}: the Node {host.node_name} is Ready at {address}, where this entry does not lead. "
                f"Correct its address; or, to remove that Node all the same, {unlist}."
            )
        elif host.survey:
            yield from cleanup.bystanders(host)
    yield from confirming.mistaken(cluster, (host for host in rest.essential if host.survey))


def _refusals(cluster: Cluster, rest: Cluster, targets: list[Host]) -> Iterator[str]:
    yield from cluster_checks.renaming(cluster)
    names = listing(host.name for host in targets)
    sources = cluster.keys.sources if cluster.keys else {}
    if not rest.having(CONTROL_PLANE):
        yield f"{names}: the last control-plane host cannot be deleted. To take the cluster down, use `cleanup`."
    elif not any(host.serves("kube-apiserver") for host in rest.having(CONTROL_PLANE)):
        yield f"{names}: no other control-plane host is serving. Run `site` to repair one."
    elif lost := [path for path, own in sources.items() if own and rest.hosts.keys().isdisjoint(own)]:
        yield f"{names}: no other control-plane host has {listing(lost)} intact. Run `site` first."
    endpoint = cluster.settings.api_endpoint
    for host in (host for host in targets if endpoint and endpoint[0] == host.address):
        yield (
            f"{host.name}: slipway_api_endpoint is its address, so all nodes would lose the API. Change or unset that, "
            "and run `site` first."
        )
    if cluster.manages_etcd:
        yield from membership.removal_refusals(cluster, _members(cluster, targets))


def _members(cluster: Cluster, targets: list[Host]) -> list[str]:
    """Their addresses in etcd. Unless the machine itself has answered, a member by another name is another host."""
    listed = {address: each["name"] for address, each in (cluster.etcd_members or {}).items()}
    listed = listed or membership.voters(cluster)
    members = (host for host in targets if ETCD in host.roles and host.address in listed)
    return [h.address for h in members if listed[h.address] in ("", h.node_name) or (h.survey and h.seen.identity)]


def _clash(host: Host, other: Host) -> bool:
    return other.node_name == host.node_name or (host.essential and other.essential and other.address == host.address)


def _what_remains(host: Host) -> str:
    if CONTROL_PLANE in host.roles:
        return "Wipe it."
    if ETCD in host.roles:
        return (
            "With them it can read and write etcd. Wipe it. If it may be in other hands, run `rotate_ca`, which ends "
            "them."
        )
    return "The cluster refuses them from now on. " * host.is_node + "Wipe it before it is used."


def _add_departure(result: Plan, before: Cluster) -> None:
    cluster, targets = result.cluster, result.leaving
    if "api_access" in result.cluster_steps:
        nodes = {"nodes": [host.node_name for host in targets]}
        result.cluster_steps.update(
            drain=Work({**nodes, "force": cluster.settings.drain_force}),
            delete_nodes=Work({**nodes, "drop_tokens": True}),
        )
    if members := _members(before, targets):
        staying = membership.holding_data(cluster)
        result.cluster_steps["etcd_leave"] = Work(
            {
                "remove": membership.removal_order(before, members),
                "names": membership.names_at(before, members),
                "staying": [host.address for host in staying],
            },
            [f"remove the etcd member at {address}" for address in members],
        )
        result.assign(etcd_member=staying[:1])
    for host in targets:
        if host.survey:
            cleanup.add_cleaning(result, host)
        else:
            result.advice.append(f"{host.name} was not reached, so it still holds its keys. {_what_remains(host)}")
    result.advice += exposure.warnings(cluster)
    for host in (host for host in cluster.surveyed if host.selected):
        if (record := record_for(cluster, host)) != host.seen.identity:
            result.add(host, "record", Work({"identity": record}, ["update its record of the cluster"]))
    if entries := [host.name for host in targets if host.listed_roles]:
        result.advice.append(f"Remove from the inventory, or `site` will bring them back: {listing(entries, 100)}.")
    result.heading = f"remove {listing((host.name for host in targets), 100)}"
