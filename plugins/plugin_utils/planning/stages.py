"""The order of steps, and which hosts take part in which play."""

from __future__ import annotations

from collections.abc import Collection

from .model.cluster import Host
from .plan import Plan
from .work.canaries import HELD_STEPS, TURN_STEPS
from .work.host_steps import LEADS

KEY_STEPS = ("announce", "credentials")
PROGRAM_STEPS = ("binaries", "software", "open_ports", "preparation", "runtime", "local_proxy")
RETIRING_STEPS = ("retire_local_proxy", "retire_coredns", "retire_yurthub")
COPY_STEPS = ("backup_offer", "backup_take")
# Phase -> the steps that hosts have in it, in order.
PHASE_STEPS = {
    "prepare": (*KEY_STEPS, *PROGRAM_STEPS),
    "prehooks": ("prehooks",),
    "begin": ("collect_packages",),
    "backup": ("upgrade_backup",),
    "restore": ("restore_offer", "restore_keys", "restore_unpack", "restore_swap"),
    "etcd": ("etcd", "etcd_join"),
    "loadbalance": ("loadbalance",),
    "control_plane": ("control_plane",),
    "nodes": ("unredirect", "worker", "network", "backup_schedule"),
    "turns": ("turn_drain", *TURN_STEPS, "canary", *(f"rest_{name}" for name in HELD_STEPS)),
    "edge": ("yurthub_start", "yurthub", "edge_network", "edge_proxy", "edge_dns", "kubelet_redirect"),
    "dns": ("coredns",),
    "verify": (*RETIRING_STEPS, *COPY_STEPS),
    "remove": ("remove_services", "remove_etcd"),
    "posthooks": ("posthooks",),
    "clean": ("restore_finish", "clean", "record"),
}
API_STEPS = (
    *("kube_client", "cluster_access", "bootstrap_token", "network_objects", "nodes", "dns", "addons", "drain"),
    *("delete_nodes", "hub_token", "hub_certificates", "edge_nodes", "stale_pods", "early_kube_client"),
    *("far_nodes", "pod_dns"),
)
# Plays that have several steps. Any other is named after its step.
PLAY_STEPS = {
    "keys": KEY_STEPS,
    "prepare": PROGRAM_STEPS,
    "nodes": PHASE_STEPS["nodes"],
    "edge": PHASE_STEPS["edge"][1:],
    "retire": RETIRING_STEPS,
    "backup_copies": COPY_STEPS,
}


def assign_plays(plan: Plan, within_limit: Collection[str], check_mode: bool) -> None:
    def needing(*names: str) -> list[Host]:
        return [plan.hosts[host] for host, own in sorted(plan.host_steps.items()) if not own.keys().isdisjoint(names)]

    single = {name for steps in plan.host_steps.values() for name in steps}
    plan.assign(**{name: needing(name) for name in single - {n for names in PLAY_STEPS.values() for n in names}})
    plan.assign(**{play: needing(*names) for play, names in PLAY_STEPS.items()})
    far = set(plan.plays.get("far", ()))
    for play in ("prepare", "prehooks", "nodes"):
        plan.plays[play] = [name for name in plan.plays.get(play, ()) if name not in far]
    for step, lead in LEADS.items():
        hosts = needing(step)
        down = [host for host in hosts if not host.serves(lead)]
        # A first start finishes together with the others.
        unfinished = [host for host in down if check_mode or lead in host.seen.host.ledger]
        up = [host for host in hosts if host.serves(lead)]
        plan.assign(**{f"{step}_down": [] if check_mode else down, step: [*unfinished, *up]})
    # etcd's cannot wait for its peers, which may have no fork yet, and so takes a second call.
    plan.plays["etcd_new"] = [name for name in plan.plays["etcd_down"] if name not in plan.plays["etcd"]]
    # Workers first, while there is still a cluster for them to leave.
    leaving = needing("remove_services")
    plan.assign(
        remove_workers=[host for host in leaving if not host.essential],
        remove_services=[host for host in leaving if host.essential],
    )
    # A play asks its hosts all at once, but only --limit's can be in one.
    lessors = plan.plays.get("lessors", [])
    plan.plays["lessors_in_play"] = [name for name in lessors if name in within_limit]
    plan.plays["lessors_outside"] = [name for name in lessors if name not in within_limit]
    # These two only lend their names, so a host that is down will do if there is no other.
    usable = [host for host in plan.hosts.values() if host.name in within_limit]
    usable.sort(
        key=lambda host: (not host.selected, host.name not in plan.cluster.hosts, not host.essential, host.name)
    )
    closing = [host.name for host in usable if host.survey] or sorted(within_limit)
    plan.plays["closing"] = closing
    plan.plays.setdefault("driver", closing[:1])
