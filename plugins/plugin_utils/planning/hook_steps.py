"""Which hooks are due where. An event is a hook type, an operation and the roles that the operation concerns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from ...module_utils import layout
from ...module_utils.components import kubelet_redirect
from ..settings.hooks import Hook
from ..settings.roles import CONTROL_PLANE, ETCD, LOADBALANCE, WORKER, YURT_MODES
from . import versions
from .model import Cluster, Host
from .plan import Controller, Plan, Step

Event = dict[str, Any]

EGGO_ROLES = {CONTROL_PLANE: "master", WORKER: "worker", ETCD: "etcd", LOADBALANCE: "loadbalance"}
NODE_TYPES = {"prehooks": "prehook", "posthooks": "posthook"}
CLUSTER_TYPES = {"cluster_prehooks": "cluster-prehook", "cluster_posthooks": "cluster-posthook"}
ARRIVALS = ("deploy", "join")
TOLERANT_OPERATIONS = ("delete", "cleanup")


def add_arrivals(plan: Plan, controller: Controller, joining: bool = True) -> None:
    """Events are announced on their host before anything else happens there, and stay until they have succeeded."""
    cluster = plan.cluster
    everywhere: dict[str, set[str]] = defaultdict(set)
    for host in (host for host in cluster.surveyed if host.selected):
        new = []
        for operation, roles in _operations(plan, host, joining):
            everywhere[operation] |= roles
            new += _events(cluster, NODE_TYPES.values(), operation, roles, host.seen.pending_hooks)
        if new:
            plan.add(host, "announce", Step({"announce": new}, ["note the hooks that it is owed"]))
        for name, step in _steps(cluster, host, NODE_TYPES, _owed(host, new), controller).items():
            plan.add(host, name, step)
    if runner := _cluster_host(cluster):
        pending = runner.seen.pending_hooks
        new = [
            e
            for each, roles in everywhere.items()
            for e in _events(cluster, CLUSTER_TYPES.values(), each, roles, pending)
        ]
        if new:
            plan.cluster_steps["cluster_announce"] = Step({"announce": new})
        plan.cluster_steps.update(_steps(cluster, runner, CLUSTER_TYPES, _owed(runner, new), controller))
        plan.assign(hook_host=[runner])


def _operations(plan: Plan, host: Host, joining: bool) -> Iterator[tuple[str, set[str]]]:
    """What really happens to the host in this run, each with the roles that it concerns."""
    cluster, roles = plan.cluster, set(host.roles)
    if joining and (new := _new_roles(cluster, host) - YURT_MODES.keys()):
        yield "join" if cluster.formed else "deploy", new
    if joining and versions.changes_on(cluster, host):
        yield "upgrade", roles
    if host.yurt_mode and kubelet_redirect.NAME not in host.seen.host.ledger:
        yield "convert", roles
    if "unredirect" in plan.host_steps.get(host.name, {}):
        yield "revert", roles


def add_departures(plan: Plan, controller: Controller, operation: str) -> None:
    """Not announced: if the operation is given up, they must not run."""
    cluster = plan.cluster
    for host in (host for host in plan.leaving if host.survey and host.seen.identity):
        events = _events(cluster, NODE_TYPES.values(), operation, host.roles, [])
        for name, step in _steps(cluster, host, NODE_TYPES, events, controller).items():
            plan.add(host, name, step)
    members = [host for host in plan.leaving if host.survey is None or host.seen.identity]
    runner = _cluster_host(cluster)
    if runner and runner.seen.identity:
        events = _events(cluster, CLUSTER_TYPES.values(), operation, {r for host in members for r in host.roles}, [])
        plan.cluster_steps.update(_steps(cluster, runner, CLUSTER_TYPES, events, controller))
        if operation == "delete" and (last := plan.cluster_steps.get("cluster_posthooks")):
            # The host stays, so a later run can make up for a failure.
            last.arguments["announce"] = [batch["event"] for batch in last.arguments["batches"]]
        plan.assign(hook_host=[runner])


def _new_roles(cluster: Cluster, host: Host) -> set[str]:
    record = host.seen.identity
    return set(host.roles) - set(record["roles"] if record and record["id"] == cluster.id else ())


def _cluster_host(cluster: Cluster) -> Host | None:
    def rank(host: Host) -> tuple[bool, bool]:
        owed = any(event["type"] in CLUSTER_TYPES.values() for event in host.seen.pending_hooks)
        return not owed, not host.serves("kube-apiserver")

    return min((host for host in cluster.having(CONTROL_PLANE) if host.survey), key=rank, default=None)


def _events(
    cluster: Cluster, types: Iterable[str], operation: str, roles: Collection[str], pending: list[Event]
) -> list[Event]:
    """Those that have a hook. What an unfinished deploy still owes is not owed a second time as a join."""
    events = []
    for kind in types:
        alike = ARRIVALS if operation in ARRIVALS else (operation,)
        same = [event for event in pending if event["type"] == kind and event["operation"] in alike]
        if set(roles) - {role for event in same for role in event["roles"]}:
            earlier = [role for event in same if event["operation"] == operation for role in event["roles"]]
            events.append({"type": kind, "operation": operation, "roles": sorted({*roles, *earlier})})
    return [event for event in events if _hooks(cluster, event)]


def _owed(host: Host, new: list[Event]) -> list[Event]:
    return list({(event["type"], event["operation"]): event for event in [*host.seen.pending_hooks, *new]}.values())


def _hooks(cluster: Cluster, event: Event) -> list[Hook]:
    return [
        hook
        for hook in cluster.settings.hooks
        if hook.type == event["type"] and event["operation"] in hook.operations and hook.roles & set(event["roles"])
    ]


def _steps(
    cluster: Cluster, host: Host, types: dict[str, str], events: list[Event], controller: Controller
) -> dict[str, Step]:
    steps = {}
    for name, kind in types.items():
        batches = [_batch(cluster, host, event, controller) for event in events if event["type"] == kind]
        reasons = [f"run the {kind} {script['name']}" for batch in batches for script in batch["scripts"]]
        if batches:
            steps[name] = Step(
                {"batches": batches},
                reasons or [f"forget the {kind} that is no longer listed"],
                separable=kind == "posthook",
                best_effort=all(batch["tolerant"] for batch in batches),
            )
    return steps


def _batch(cluster: Cluster, host: Host, event: Event, controller: Controller) -> dict[str, Any]:
    scripts = [
        {"name": path, "timeout": hook.timeout, "environment": _environment(cluster, host, event, hook.eggo_operator)}
        for hook in _hooks(cluster, event)
        for path in controller.scripts.get(hook.script, [])
    ]
    return {"event": event, "scripts": scripts, "tolerant": event["operation"] in TOLERANT_OPERATIONS}


def _environment(cluster: Cluster, host: Host, event: Event, operator: str) -> dict[str, str]:
    roles = event["roles"] if event["type"] in NODE_TYPES.values() else host.roles
    address, port = cluster.outside_endpoint
    # The proxy of a host that is leaving may be gone.
    has_own_way = host.is_node and event["operation"] not in TOLERANT_OPERATIONS
    return {
        "EGGO_CLUSTER_ID": cluster.settings.cluster_name,
        "EGGO_CLUSTER_API_ENDPOINT": f"{address}/{port}",
        "EGGO_CLUSTER_CONFIG_DIR": layout.CONFIG_DIR,
        "EGGO_NODE_IP": host.address,
        "EGGO_NODE_NAME": host.node_name,
        "EGGO_NODE_ARCH": host.seen.architecture,
        "EGGO_NODE_ROLE": ",".join(name for role, name in EGGO_ROLES.items() if role in roles),
        "EGGO_HOOK_TYPE": event["type"],
        "EGGO_OPERATOR": operator or event["operation"],
        "SLIPWAY_API_URL": cluster.endpoint if has_own_way else layout.url(address, port),
    }
