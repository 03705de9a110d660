"""Changes that nodes take in turn: cordon, drain, change, Ready, uncordon."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ....module_utils import layout
from ....module_utils.host.reconcile.probes import to_record
from ....module_utils.host.reconcile.resources import Component
from ...pki import certificates
from ..model import versions
from ..model.cluster import Cluster, Host
from ..model.serving import api_servers
from ..plan import Controller, Plan, Work
from ..schedule import groups

# A new version of one of these may disturb the node's pods.
DISTURBING = frozenset({"kubelet", "containerd", "runc", "cni-plugins"})
# A turn has fewer steps than this. Together their usual limits are within the seconds.
TURN_STEPS, TURN_SECONDS = 15, 4500
TRANSFER_SECONDS = 1800


def in_service(cluster: Cluster, host: Host, controller: Controller) -> bool:
    client = host.seen.certificates.get(layout.KUBELET_CLIENT_CERTIFICATE)
    return host.serves("kubelet") and not certificates.why_unusable(client, cluster.ca(), controller.now)


def is_disturbed(cluster: Cluster, host: Host, controller: Controller) -> bool:
    """By an upgrade. One that is out of service has nothing to drain, and may be needed by those that have."""
    upgrades = DISTURBING.intersection(versions.changes_on(cluster, host))
    return bool(upgrades and in_service(cluster, host, controller) and api_servers(cluster, controller.check_mode))


def awaited(cluster: Cluster, host: Host) -> dict[str, dict[str, object]]:
    """The steps that wait for the turn of a host that is disturbed, with what each then awaits."""
    if cluster.settings.network == "none":
        return {"runtime": {}, "worker": {}}
    return {"runtime": {"await_node": host.node_name}, "worker": {"await_ready": True}}


def peers(host: Host, components: Iterable[Component]) -> dict[str, dict[str, Any]]:
    """Who must be healthy elsewhere before all that the host serves is put at risk."""
    return {
        each.name: {"probes": [to_record(probe) for probe in each.peers.probes], "needed": each.peers.needed}
        for each in components
        if each.peers and each.peers.needed and each.name in host.seen.host.ledger
    }


def add_renewals(plan: Plan, term: int) -> None:
    """Each turn first renews the lease everywhere, for as long as it may take, and at least for the run's `term`."""
    batches = _batches(plan)
    for batch in batches:
        steps = plan.host_steps[batch[0]]
        # The term covers one turn, unless that may reboot its hosts.
        if len(batches) > 1 or steps.keys() & {"reboot", "task_file"}:
            limit = max(plan.hosts[name].settings.task_timeout or 0 for name in batch)
            tasks = steps["task_file"].arguments["seconds"] if "task_file" in steps else 0
            seconds = max(term, TURN_SECONDS + TRANSFER_SECONDS * _receives(plan, batch), TURN_STEPS * limit) + tasks
            plan.add(plan.hosts[batch[0]], "renew_lease", Work({"seconds": seconds}, halts=True, in_turn=True))


def _receives(plan: Plan, hosts: list[str]) -> bool:
    """Whether one of them gets programs in its turn."""
    return any("binaries" in plan.host_steps[name] and plan.waits(name, "binaries") for name in hosts)


def _batches(plan: Plan) -> groups.Groups:
    """An adoption takes one host at a time, whatever the batch size."""
    if groups.moves(plan) or groups.returns(plan):
        return [[name] for name in plan.turns]
    return [*groups.near_turns(plan), *groups.far_turns(plan)]


def add_drains(plan: Plan, hosts: list[Host]) -> None:
    cluster = plan.cluster
    # An edge node's pods belong to their site, and a lone node's have nowhere to go.
    if not cluster.settings.drain or sum(host.is_node for host in cluster.hosts.values()) < 2:
        return
    for host in (host for host in hosts if host.is_node and host.yurt_mode != "edge"):
        nodes = {"nodes": [host.node_name]}
        drain = {**nodes, "force": cluster.settings.drain_force}
        plan.add(host, "drain", Work(drain, ["cordon and drain it"], halts=True, in_turn=True))
        plan.add(host, "uncordon", Work(nodes, halts=True, in_turn=True))
