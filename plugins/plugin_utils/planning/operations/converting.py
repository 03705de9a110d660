"""Planning `convert` and `revert` on a cluster of Slipway's: the node gains or loses a role, and converges."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from ....module_utils.components import yurthub
from ...settings.inventory import listing
from ...settings.roles import CLOUD, EDGE, YURT_MODES
from ..model.cluster import Answers, Cluster, Host
from ..plan import Controller, Plan
from . import converging


def convert(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    hosts = _members(cluster, problems)
    problems += [problem for host in hosts for problem in preflight(host, cluster.nodes)]
    converted = [dataclasses.replace(host, roles=host.roles | {role_for(host)}) for host in hosts]
    return _converge(cluster, converted, answers, controller, problems)


def revert(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    hosts = [dataclasses.replace(host, roles=host.roles.difference(YURT_MODES)) for host in _members(cluster, problems)]
    plan = _converge(cluster, hosts, answers, controller, problems)
    if hosts and "api_access" not in plan.cluster_steps and not controller.check_mode:
        plan.shortfalls.append("No API server is serving, so the Nodes keep OpenYurt's labels.")
    if listed := [host.name for host in hosts if host.listed_roles & YURT_MODES.keys()]:
        plan.advice.append(
            f"Move from yurt_edge and yurt_cloud to worker, or `site` will convert them again: {listing(listed, 100)}."
        )
    return plan


def targets(cluster: Cluster, problems: list[str]) -> list[Host]:
    """Those in slipway_nodes, or else the members of the two groups."""
    named = cluster.named(problems)
    grouped = [host for host in cluster.hosts.values() if host.listed_roles & YURT_MODES.keys() and host.selected]
    if not (cluster.settings.nodes or grouped):
        problems.append("slipway_nodes is not set, and the groups yurt_edge and yurt_cloud are empty. Name the nodes.")
    problems += [f"slipway_nodes names {host.name}, which --limit leaves out." for host in named if not host.selected]
    return named if cluster.settings.nodes else grouped


def role_for(host: Host) -> str:
    return EDGE if (host.yurt_mode or host.settings.yurt_mode) == "edge" else CLOUD


def preflight(host: Host, nodes: Mapping[str, Mapping[str, Any]] | None) -> Iterator[str]:
    if host.survey is None:
        return
    yield from (f"{host.name}: {obstacle}." for obstacle in (host.seen.kubelet or {}).get("obstacles", []))
    if host.settings.yurt_mode == "cloud" and host.yurt_mode == "edge":
        yield f"{host.name}: slipway_yurt_mode is cloud, but it is an edge node. Put it in yurt_cloud, or `revert` it."
    begun = any(name in host.seen.host.ledger for name in yurthub.NAMES)
    if nodes is None:
        yield "No API server answers. Run `site` to repair the control plane."
    elif host.node_name not in nodes:
        yield f"{host.name}: the cluster has no Node {host.node_name}. Check slipway_node_name."
    elif not (begun or nodes[host.node_name]["ready"]):
        yield f"{host.name}: its Node is not Ready. Repair it first."


def _members(cluster: Cluster, problems: list[str]) -> list[Host]:
    hosts = targets(cluster, problems)
    strangers = [host for host in hosts if host.survey and not (host.is_node and host.seen.formed)]
    if strangers:
        problems.append(
            f"{listing(host.name for host in strangers)}: not a node of this cluster. Use `site` to add it; "
            "or, for a cluster that Slipway did not build, an inventory of its own and slipway_kubeconfig."
        )
    return [host for host in hosts if host not in strangers]


def _converge(
    cluster: Cluster, hosts: list[Host], answers: Answers, controller: Controller, problems: list[str]
) -> Plan:
    if not hosts:
        return Plan(cluster)
    changed = dataclasses.replace(cluster, hosts={**cluster.hosts, **{host.name: host for host in hosts}})
    names = {host.name for host in hosts}
    reverting = {host.name for host in hosts if not host.yurt_mode}
    return converging.converge(
        changed.selecting(names), answers, controller, problems, ("cluster_access",), reverting=reverting
    )
