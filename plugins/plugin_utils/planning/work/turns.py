"""Changes that nodes take in turn: cordon, drain, change, Ready, uncordon."""

from __future__ import annotations

import dataclasses

from ....module_utils import layout
from ...pki import certificates
from ..model import versions
from ..model.cluster import Cluster, Host
from ..plan import Controller, Plan, Step

# A new version of one of these may disturb the node's pods.
DISTURBING = frozenset({"kubelet", "containerd", "runc", "cni-plugins"})


def in_service(cluster: Cluster, host: Host, controller: Controller) -> bool:
    client = host.seen.certificates.get(layout.KUBELET_CLIENT_CERTIFICATE)
    return host.serves("kubelet") and not certificates.why_unusable(client, cluster.ca(), controller.now)


def add_upgrades(plan: Plan, controller: Controller) -> None:
    cluster = plan.cluster
    hosts = []
    for host in (cluster.hosts[name] for name in plan.host_steps):
        # One that is out of service has nothing to drain, and may be needed by those that have.
        if in_service(cluster, host, controller) and DISTURBING.intersection(versions.changes_on(cluster, host)):
            hosts.append(host)
    if not (hosts and "api_access" in plan.cluster_steps):
        return
    for host in hosts:
        steps = plan.host_steps[host.name]
        gates: dict[str, dict[str, object]] = {
            "runtime": {"await_node": host.node_name},
            "worker": {"await_ready": True},
        }
        for name, more in gates.items():
            if step := steps.pop(name, None):
                arguments = {**step.arguments, **({} if cluster.settings.network == "none" else more)}
                steps[f"turn_{name}"] = dataclasses.replace(step, arguments=arguments, halts=True)
    # No kubelet may be newer than an API server, so on the way back the nodes go first.
    early = versions.backs_out(cluster)
    add(plan, hosts, "early_turns" if early else "turns")
    if early:
        plan.cluster_steps.update({f"early_{name}": plan.cluster_steps[name] for name in ("api_access", "kube_client")})


def add(plan: Plan, hosts: list[Host], play: str = "turns") -> None:
    cluster = plan.cluster
    # An edge node's pods belong to their site, and a lone node's have nowhere to go.
    may_drain = cluster.settings.drain and sum(host.is_node for host in cluster.hosts.values()) > 1
    for host in hosts:
        if may_drain and host.is_node and host.yurt_mode != "edge":
            nodes = {"nodes": [host.node_name]}
            plan.add(host, "turn_drain", Step(nodes, ["cordon and drain it"], halts=True))
            plan.add(host, "turn_uncordon", Step({**nodes, "state": "absent"}, halts=True))
    ordered = sorted(hosts, key=lambda host: (not host.essential, host.name))
    plan.batches = [*(1 for host in ordered if host.essential), cluster.settings.batch_size]
    plan.assign(**{play: ordered})


def put_first(plan: Plan, hosts: list[Host]) -> None:
    """Each in a batch of its own."""
    first = [host.name for host in hosts]
    others = [name for name in plan.plays.get("turns", ()) if name not in first]
    plan.plays["turns"] = [*first, *others]
    alone = [*first, *(name for name in others if plan.hosts[name].essential)]
    plan.batches = [*(1 for _name in alone), plan.cluster.settings.batch_size]
