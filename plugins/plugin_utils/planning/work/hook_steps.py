"""Which hooks are due where. An event is a hook type, an operation and the roles that the operation concerns."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from ....module_utils import layout
from ....module_utils.components import kubelet_redirect
from ...settings.hooks import Hook
from ...settings.inventory import listing
from ...settings.roles import CONTROL_PLANE, ETCD, LOADBALANCE, WORKER, YURT_MODES
from ..model import versions
from ..model.cluster import Cluster, Host
from ..plan import Controller, Plan, Work

Event = dict[str, Any]

EGGO_ROLES = {CONTROL_PLANE: "master", WORKER: "worker", ETCD: "etcd", LOADBALANCE: "loadbalance"}
NODE_TYPES = {"prehooks": "prehook", "posthooks": "posthook"}
CLUSTER_TYPES = {"cluster_prehooks": "cluster-prehook", "cluster_posthooks": "cluster-posthook"}
ARRIVALS = ("deploy", "join")
RESUMED = (*ARRIVALS, "upgrade")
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
            plan.add(host, "announce", _announcement(new))
        for name, step in _settling(plan, host, NODE_TYPES, new, controller).items():
            plan.add(host, name, step)
    if runner := _cluster_host(cluster):
        pending = runner.seen.pending_hooks
        new = [
            e
            for each, roles in everywhere.items()
            for e in _events(cluster, CLUSTER_TYPES.values(), each, roles, pending)
        ]
        if new:
            plan.cluster_steps["cluster_announce"] = Work({"announce": new}, can_wait=True)
        plan.cluster_steps.update(_settling(plan, runner, CLUSTER_TYPES, new, controller))
        plan.assign(hook_host=[runner])


def _announcement(events: list[Event]) -> Work:
    return Work({"announce": events}, ["note the hooks that it is owed"] * any(map(_had_hooks, events)))


def _settling(
    plan: Plan, host: Host, types: dict[str, str], new: list[Event], controller: Controller
) -> dict[str, Work]:
    """Runs what the host is owed. An event without a hook is forgotten last, since one may be listed until then."""
    cluster = plan.cluster
    owed = [event for event in _owed(host, new) if event["type"] in types.values()]
    steps = _steps(cluster, host, types, [event for event in owed if _hooks(cluster, event)], controller)
    idle = [event for event in owed if not _hooks(cluster, event)]
    dropped = [f"the {event['operation']} {event['type']}" for event in idle if _had_hooks(event)]
    if dropped and "hooks" not in cluster.given:
        plan.warnings.append(
            f"{host.name} is still owed {listing(dropped)}, but slipway_hooks is not set. Set it as it was to run "
            "that, or to `[]` to forget it."
        )
        idle, dropped = [event for event in idle if not _had_hooks(event)], []
    if idle:
        name = list(types)[-1]
        last = steps.get(name, Work({"batches": []}, separable=True, can_wait=True))
        reasons = [*last.reasons, *(f"forget {each}, which is no longer listed" for each in dropped)]
        steps[name] = dataclasses.replace(last, arguments={**last.arguments, "forget": idle}, reasons=reasons)
    return steps


def _had_hooks(event: Event) -> bool:
    return not event.get("without_hooks")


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
    """What an unfinished deploy still owes is not owed a second time as a join."""
    events = []
    for kind in types:
        alike = ARRIVALS if operation in ARRIVALS else (operation,)
        same = [event for event in pending if event["type"] == kind and event["operation"] in alike]
        if set(roles) - {role for event in same for role in event["roles"]}:
            earlier = [role for event in same if event["operation"] == operation for role in event["roles"]]
            events.append({"type": kind, "operation": operation, "roles": sorted({*roles, *earlier})})
    # One of these that is cut short is finished by a later run, which may list a hook for it.
    spare = [{**e, "without_hooks": True} for e in events if operation in RESUMED and not _hooks(cluster, e)]
    return [*(event for event in events if _hooks(cluster, event)), *spare]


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
) -> dict[str, Work]:
    steps = {}
    for name, kind in types.items():
        batches = [_batch(cluster, host, event, controller) for event in events if event["type"] == kind]
        reasons = [f"run the {kind} {script['name']}" for batch in batches for script in batch["scripts"]]
        # The host that runs it stays, so a later run can make up for a failure.
        owed = [event for event in events if (event["type"], event["operation"]) == (kind, "delete")]
        if batches:
            steps[name] = Work(
                {"batches": batches, **({"announce": owed} if owed and kind == "cluster-posthook" else {})},
                reasons,
                separable=kind == "posthook",
                can_wait=kind.endswith("posthook"),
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
