"""slipway_expose_metrics: each host's relay, the Services in front of them, and the settings that clash with both."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ....module_utils import flags, layout
from ....module_utils.components import metrics
from ....module_utils.scraping import TARGETS
from ...settings.roles import CONTROL_PLANE, ETCD
from ..model.cluster import Cluster, Host
from ..plan import Plan, Work
from .slices import Slice, slice_of

LOOPBACK = "127.0.0.1"
# A program -> the variable of its flags, and the flag that says where it serves metrics, with its usual value.
PLACES = {
    "etcd": ("etcd_args", "listen-metrics-urls", f"http://{LOOPBACK}:{TARGETS['etcd'].port}"),
    "kube-controller-manager": ("controller_manager_args", "bind-address", LOOPBACK),
    "kube-scheduler": ("scheduler_args", "bind-address", LOOPBACK),
    "kube-proxy": ("kube_proxy_args", "metrics-bind-address", f"{LOOPBACK}:{TARGETS['kube-proxy'].port}"),
}


def programs(cluster: Cluster, host: Host) -> list[str]:
    """Those whose metrics the host exposes."""
    of_role = {"etcd": ETCD, "kube-controller-manager": CONTROL_PLANE, "kube-scheduler": CONTROL_PLANE}
    own = [*(name for name, role in of_role.items() if role in host.roles), *["kube-proxy"] * cluster.proxies(host)]
    return own if cluster.settings.expose_metrics else []


def _flags(host: Host, program: str) -> dict[str, Any]:
    return flags.given(program, getattr(host.settings, PLACES[program][0]))


def slices(cluster: Cluster, host: Host) -> Iterator[Slice]:
    if own := programs(cluster, host):
        spec = metrics.Spec(
            address=host.address,
            programs=own,
            endpoint=cluster.endpoint if host.is_node else layout.url(*cluster.outside_endpoint),
            pod_cidr=cluster.settings.pod_cidr,
            python=host.seen.facts.python,
            own_certificates=[name for name in own if "tls-cert-file" in _flags(host, name)],
        )
        yield slice_of("metrics", metrics, spec)
    elif not host.seen.host.ledger.keys().isdisjoint(metrics.NAMES):
        # Early, since the same run may give a program one of its ports.
        yield Slice("retire_metrics", {}, [], metrics.NAMES)


def add_services(plan: Plan) -> None:
    """A cluster that has never heard of the variable is spared the step."""
    cluster = plan.cluster
    if cluster.settings.expose_metrics or "expose_metrics" in cluster.given:
        members: dict[str, dict[str, str]] = {}
        for host in (host for host in cluster.essential if host.address):
            has_dns = CONTROL_PLANE in host.roles and cluster.settings.dns_mode == "binary"
            for program in [*programs(cluster, host), *["coredns"] * has_dns]:
                members.setdefault(program, {})[host.address] = host.node_name if host.is_node else ""
        arguments = {"exposed": cluster.settings.expose_metrics, "members": members}
        arguments["has_proxy"] = cluster.settings.proxy_mode != "none"
        leaving = [host.node_name for host in plan.leaving]
        plan.cluster_steps["metrics_services"] = Work({**arguments, "leaving": leaving}, can_wait=cluster.formed)


def refusals(cluster: Cluster) -> Iterator[str]:
    for host in (host for host in cluster.surveyed if host.selected):
        for program in programs(cluster, host):
            variable, flag, usual = PLACES[program]
            places = [(variable, flag, _flags(host, program).get(flag, usual))]
            if program == "kube-proxy":
                key = "metricsBindAddress"
                places.append(("kube_proxy_config", key, host.settings.kube_proxy_config.get(key, usual)))
            for variable, name, value in places:
                if value not in (usual, [usual]):
                    yield (
                        f"{host.name}: slipway_{variable} sets {name} to {value}, but slipway_expose_metrics needs "
                        f"{program} at {usual}, and exposes it from there. Remove {name}, or set "
                        "slipway_expose_metrics to false."
                    )
            yield from _taken(host, program)


def _taken(host: Host, program: str) -> Iterator[str]:
    """As by a proxy that the operator has put there for the same purpose."""
    port, relay = TARGETS[program].port, host.seen.host.ledger.get(metrics.RELAY)
    for each in host.seen.facts.listeners if not (relay and port in (own["number"] for own in relay.ports)) else ():
        # The kernel cuts a program's name short.
        is_anothers = not (each["program"] and program.startswith(each["program"]))
        if is_anothers and (each["address"], each["port"], each["protocol"]) == (host.address, port, "tcp"):
            yield (
                f"{host.name}: slipway_expose_metrics needs port {port}/tcp for {program}, but "
                f"{each['program'] or 'another program'} listens there. Stop it, or move it to another port."
            )
