"""The work of moving hosts from kubeadm's programs to Slipway's units, and back."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from ....module_utils import layout
from ....module_utils.agents import backup
from ....module_utils.host.records import state
from ...settings.roles import CONTROL_PLANE, ETCD
from ..model import identities
from ..model.cluster import Cluster, Host
from ..model.records import record_for
from ..plan import Controller, Plan, Work
from ..specs import backup_specs, deliveries
from ..work import backup_copies, cluster_steps, key_steps, proofs
from . import foreseeing, objects

# Of what `site` would do, these replace kubeadm's programs or are needed for that. The rest waits for the last host.
STEPS = (
    *("credentials", "binaries", "software", "open_ports", "preparation", "runtime", "local_proxy"),
    *("etcd", "control_plane", "worker"),
)
PUT_BACK_SECONDS = 420


def in_order(hosts: list[Host]) -> list[Host]:
    """Hosts that have only etcd, the control plane, and the workers."""
    return sorted(hosts, key=lambda host: (host.is_node, CONTROL_PLANE not in host.roles, host.name))


def add(plan: Plan, whole: Plan, hosts: list[Host], controller: Controller) -> None:
    """`whole` is what `site` would do to the foreseen cluster."""
    cluster = plan.cluster
    for host in hosts:
        _add_turn(plan, host, whole.host_steps[host.name], controller)
    servers = sorted(cluster.having(CONTROL_PLANE), key=lambda host: (host.seen.has_kubeadm, host.name))
    plan.assign(
        moving_etcd=[host for host in hosts if not host.is_node],
        moving_first=[host for host in hosts if host is servers[0]],
        moving_later=[host for host in hosts if host.is_node and host is not servers[0]],
    )
    # No admin.conf yet, since going back would leave it without rights.
    cluster_steps.add_api_access(plan, servers, output_dir="")
    plan.cluster_steps["cluster_access"] = whole.cluster_steps["cluster_access"]
    _add_keys(plan)
    _add_backups(plan, controller)
    objects.add_sparing(plan)
    proofs.add_to_turns(plan, [[host.name] for host in hosts])


def add_return(plan: Plan, hosts: list[Host], cluster_is_down: bool) -> None:
    for host in hosts:
        arguments = {**_place(plan.cluster, host), "cluster_is_down": cluster_is_down}
        plan.add(host, "go_back", Work(arguments, ["put it back as kubeadm had it"], halts=True, in_turn=True))
    plan.assign(returning=hosts)


def _add_turn(plan: Plan, host: Host, steps: dict[str, Work], controller: Controller) -> None:
    place, reading = _place(plan.cluster, host), host.seen.kubeadm or {}
    own = {name: work for name, work in steps.items() if name in STEPS}
    own["credentials"] = _credentials(plan.cluster, host, own["credentials"], controller)
    own["begin_move"] = Work({**place, "reading": reading, "boot_id": host.seen.boot_id})
    if stopped := [*reading["manifests"], *["etcd.service"] * reading["etcd_unit"]]:
        own["stop_members"] = Work(place, [f"stop kubeadm's {', '.join(sorted(stopped))}"])
    if host.is_node:
        own["stop_node"] = Work(place, ["send kubeadm's kube-proxy away"] * reading["has_proxy"])
    own["end_move"] = Work({})
    for name, work in own.items():
        plan.add(host, name, replace(work, halts=True, in_turn=True))
    plan.add(host, "put_back", Work({**place, "timeout": PUT_BACK_SECONDS}))


def _credentials(cluster: Cluster, host: Host, work: Work, controller: Controller) -> Work:
    """With the kubelet's serving certificate, for which it would otherwise wait until all hosts have moved."""
    arguments, link = work.arguments, layout.KUBELET_SERVING_CERTIFICATE
    if host.is_node and deliveries.kubelet_must_ask(cluster, host, link, controller.now):
        arguments = {**arguments, "leaves": [*arguments["leaves"], asdict(identities.kubelet_leaves(host)[link])]}
    return Work(arguments, ["give it new certificates from the same CAs"])


def _place(cluster: Cluster, host: Host) -> dict[str, Any]:
    roles = {"etcd": ETCD, "kube-apiserver": CONTROL_PLANE}
    members = {
        name: [each.address for each in cluster.having(role) if each.listed_roles] for name, role in roles.items()
    }
    return {"node_name": host.node_name, "address": host.address, "members": members}


def _add_keys(plan: Plan) -> None:
    """A control-plane host that has moved has them all, as on any cluster."""
    if any(host.seen.adoption for host in plan.cluster.having(CONTROL_PLANE)):
        key_steps.add_keys(plan)
        return
    sources, lenders = foreseeing.key_sources(plan.cluster), dict[str, list[str]]()
    for host, key in sources.values():
        lenders.setdefault(host, []).append(key["path"])
    places = {path: key["path"] for path, (_host, key) in sources.items()}
    lent = key_steps.add_lending(plan, lenders)
    plan.cluster_steps["authority"] = Work({"source": "kubeadm", "lent": lent, "places": places})
    plan.assign(key_holder=plan.cluster.key_holders[:1])


def _add_backups(plan: Plan, controller: Controller) -> None:
    cluster = plan.cluster
    name = backup.name_of(backup.BEFORE_ADOPTION, controller.now.timestamp(), bool(cluster.settings.backup_passphrase))
    # The one from before any host was touched must stay.
    keep = None if any(host.seen.adoption for host in cluster.surveyed) else backup_copies.kept_of(cluster, name)
    for host in cluster.having(CONTROL_PLANE):
        arguments = {
            **backup_specs.backup_source(cluster, host),
            "etcd_credentials": (host.seen.kubeadm or {})["etcd_client"],
            "cluster": {"format": state.FORMAT, **record_for(cluster, host), "adopting": True},
            "versions": cluster.versions,
            "name": name,
            "keep": keep,
        }
        plan.add(host, "adoption_backup", Work(arguments, [f"back up the cluster as {name}"]))
