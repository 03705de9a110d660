"""Which hosts take part in which play, and in what order."""

from __future__ import annotations

from collections.abc import Mapping

from ..settings.inventory import CONTROL_PLANE
from .cluster_steps import working
from .host_steps import LEADS, Step
from .model import Cluster, Host

# Phase -> its steps, in order.
PHASE_STEPS = {
    "prepare": ("credentials", "binaries", "preparation", "runtime"),
    "etcd": ("etcd",),
    "loadbalance": ("loadbalance", "local_proxy"),
    "control_plane": ("control_plane",),
    "nodes": ("worker", "network"),
    "dns": ("coredns",),
    "verify": ("retire_local_proxy", "retire_coredns"),
}
API_STEPS = ("kube_client", "cluster_access", "bootstrap_token", "nodes", "dns", "addons")
# Plays in which all hosts work at once.
PLAY_STEPS = {
    "prepare": PHASE_STEPS["prepare"],
    "local_proxy": ("local_proxy",),
    "nodes": PHASE_STEPS["nodes"],
    "retire": PHASE_STEPS["verify"],
}


def api_servers(cluster: Cluster, check_mode: bool) -> list[Host]:
    """Those that will serve when the steps on the API begin."""
    servers = working(cluster.having(CONTROL_PLANE), "kube-apiserver")
    return [host for host in servers if host.serves("kube-apiserver") or not check_mode]


def plays(cluster: Cluster, steps: Mapping[str, Mapping[str, Step]], check_mode: bool) -> dict[str, list[str]]:
    def needing(*names: str) -> list[Host]:
        return [cluster.hosts[host] for host, own in steps.items() if any(name in own for name in names)]

    found = {play: needing(*names) for play, names in PLAY_STEPS.items()}
    for step, lead in LEADS.items():
        hosts = needing(step)
        down = [host for host in hosts if not host.serves(lead)]
        found[f"{step}_down"] = [] if check_mode else down
        # A first start finishes in the play above, except etcd's, which cannot wait for its peers there.
        unfinished = [host for host in down if check_mode or step == "etcd" or lead in host.seen.host.ledger]
        found[step] = [*unfinished, *(host for host in hosts if host.serves(lead))]
    servers = api_servers(cluster, check_mode)
    answering = sorted((host for host in cluster.surveyed if host.selected), key=lambda host: not host.essential)
    joining = [
        host for host in needing("credentials") if steps[host.name]["credentials"].arguments["bootstrap_endpoint"]
    ]
    found.update(
        key_holder=cluster.key_holders[:1] or cluster.having(CONTROL_PLANE)[:1],
        api_server=servers[:1],
        api_runner=servers[:1],
        # Only the hosts that were prepared hold this run's token.
        driver=(joining or answering) if servers else [],
        closing=answering,
    )
    return {play: [host.name for host in hosts] for play, hosts in found.items()}
