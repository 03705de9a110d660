"""Planning `convert` and `revert` on a cluster that Slipway did not build. Only the hub and the redirect are ours."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

from ....module_utils.components.pieces import parts
from ....module_utils.errors import SlipwayError
from ...settings import values
from ...settings.roles import WORKER
from ..checks import host_checks
from ..model.cluster import Answers, Cluster, Host
from ..plan import Controller, ForeignCluster, Plan, Work
from ..specs import deliveries, host_specs
from ..work import edge_steps, hook_steps, host_steps
from . import converging, converting

OLDEST_KUBERNETES = (1, 28)


def convert(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    return _plan("convert", cluster, answers, controller, problems)


def revert(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    return _plan("revert", cluster, answers, controller, problems)


def _plan(operation: str, cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    foreign = controller.foreign
    assert foreign is not None
    converts = operation == "convert"
    hosts = {host.name: _as_node(host, foreign, converts) for host in converting.targets(cluster, problems)}
    endpoint = values.endpoint(foreign.servers[0])
    # No host of Slipway's approves a hub's requests there, so a run must not wait for that.
    settings = dataclasses.replace(cluster.settings, api_endpoint=endpoint, renew_certificates=False)
    result = Plan(dataclasses.replace(cluster, hosts=hosts, settings=settings), f"{operation} {', '.join(hosts)}")
    problems += host_checks.unfit(result.cluster, answers)
    if converts:
        problems += _preflight(result.cluster, foreign)
    if problems:
        return result
    for host in result.cluster.surveyed:
        try:
            steps = _steps(result.cluster, host, controller, problems)
        except SlipwayError as error:
            problems.append(f"{host.name}: {error}")
        else:
            result.host_steps.update({host.name: steps} if steps else {})
    edge_steps.add_cluster_side(result, () if converts else hosts)
    hook_steps.add_arrivals(result, controller, joining=False)
    result.shortfalls += converging.unreachable(result.cluster, answers)
    result.helpers["api_runner"] = ["localhost"]
    return result


def _as_node(host: Host, foreign: ForeignCluster, converts: bool) -> Host:
    roles = frozenset({WORKER, *([converting.role_for(host)] if converts else [])})
    return dataclasses.replace(
        host, roles=roles, address=foreign.nodes.get(host.node_name, {}).get("address", host.address)
    )


def _preflight(cluster: Cluster, foreign: ForeignCluster) -> Iterator[str]:
    if not parts.at_least(foreign.version, *OLDEST_KUBERNETES):
        yield (
            f"The cluster runs Kubernetes {foreign.version}, but a conversion needs "
            f"{'.'.join(map(str, OLDEST_KUBERNETES))} or later."
        )
    for host in cluster.surveyed:
        yield from converting.preflight(host, foreign.nodes)
        yield from host_checks.edge(cluster, host)
        if host.node_name in foreign.nodes and host.link() is None:
            yield (
                f"{host.name}: the Node {host.node_name} is at {host.address}, which is not this host. Check "
                "slipway_node_name."
            )


def _steps(cluster: Cluster, host: Host, controller: Controller, problems: list[str]) -> dict[str, Work]:
    steps: dict[str, Work] = {}
    if host.yurt_mode:
        assert controller.foreign is not None
        kubelet = host.seen.kubelet or {}
        # The kubelet's own is sure to be in reach.
        servers = list(dict.fromkeys(filter(None, [kubelet.get("server"), *controller.foreign.servers])))
        hub, redirect = host_specs.hub_slices(cluster, host, servers, kubelet.get("static_pod_dir", ""))
        problems += host_checks.conflicts(host, hub.components, ())
        due = deliveries.programs(cluster, host, hub.components, controller)
        steps = {"binaries": host_steps.binaries(due), "yurthub": host_steps.component_step(host, hub, due)}
        # Its drop-in depends on the kubelet's unit, so the module compares for itself.
        steps["kubelet_redirect"] = Work(
            redirect.arguments, [] if host.serves("kubelet-redirect") else ["redirect the kubelet"]
        )
    steps.update(edge_steps.around_hub(cluster, host, steps.get("yurthub"), False, controller.now))
    return {name: step for name, step in steps.items() if step.reasons or name == "kubelet_redirect"}
