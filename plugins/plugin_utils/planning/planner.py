"""Inventory and surveys -> every refusal at once, or the steps that each host needs. A pure function."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from ...module_utils.components import etcd, layout
from ...module_utils.errors import SlipwayError
from ..pki.authority import CA_SUBJECTS
from ..settings.inventory import CONTROL_PLANE, ETCD, Inventory, listing
from . import cluster_checks, cluster_steps, host_checks, host_steps, modelling, network_checks, notices, stages
from .deliveries import Controller
from .host_steps import Step
from .model import Cluster, Silence, Survey


class Refusal(SlipwayError):
    def __init__(self, problems: list[str]) -> None:
        self.problems = list(dict.fromkeys(problems))
        count = "1 problem" if len(self.problems) == 1 else f"{len(self.problems)} problems"
        super().__init__(f"Nothing was changed. {count}:\n" + "\n".join(f"- {each}" for each in self.problems))


@dataclass(frozen=True)
class Plan:
    cluster: Cluster
    host_steps: dict[str, dict[str, Step]]  # only hosts that have any
    cluster_steps: dict[str, Step]
    # A play's name -> its hosts, in order.
    plays: dict[str, list[str]]
    unreachable: dict[str, str]
    warnings: list[str]


def plan(
    inventory: Inventory,
    answers: Mapping[str, Survey | Silence],
    selected: Collection[str],
    controller: Controller,
    problems: list[str],
) -> Plan:
    """`problems` are those already found in the operator's input."""
    if not any(CONTROL_PLANE in host.roles for host in inventory.hosts.values()):
        raise Refusal(
            [*problems, "The inventory has no control plane. Put at least one host in the group control_plane."]
        )
    cluster = modelling.build(inventory, answers, selected, controller.new_cluster_id)
    blocking = [*host_checks.refusals(cluster, answers), *cluster_checks.refusals(cluster, answers)]
    problems = [*problems, *blocking, *network_checks.refusals(cluster), *_supplied_cas(cluster, controller)]
    if not any(name in inventory.hosts for name in selected):
        problems.append("--limit selects no host of the cluster.")
    all_steps = {}
    # A spec needs sound names and addresses, and the files that the inventory names.
    if not blocking and all(name in controller.images for host in cluster.surveyed for name in host.settings.images):
        all_steps = {host.name: host_steps.steps_for(cluster, host, controller, problems) for host in cluster.surveyed}
    chosen = {name: steps for name, steps in all_steps.items() if steps and cluster.hosts[name].selected}
    problems += _etcd_restarts(cluster, chosen)
    if problems:
        raise Refusal(problems)
    once = cluster_steps.steps_for(cluster, chosen, controller, stages.api_servers(cluster, controller.check_mode))
    return Plan(
        cluster=cluster,
        host_steps=chosen,
        cluster_steps=once,
        plays=stages.plays(cluster, chosen, controller.check_mode),
        unreachable={n: a.reason for n, a in sorted(answers.items()) if isinstance(a, Silence) and n in selected},
        warnings=list(
            notices.warnings(cluster, [name for name in all_steps if all_steps[name] and name not in chosen])
        ),
    )


def _supplied_cas(cluster: Cluster, controller: Controller) -> Iterator[str]:
    for name in CA_SUBJECTS:
        path = layout.certificate(name)
        if cluster.key_holders and layout.key(name) in controller.supplied:  # noqa: SIM102
            if controller.supplied[path] != cluster.key_holders[0].seen.host.digest(path):
                yield f"slipway_ca_dir has another {name}.crt than the cluster. Supply the cluster's own, or unset it."


def _etcd_restarts(cluster: Cluster, steps: Mapping[str, Mapping[str, Step]]) -> Iterator[str]:
    members = cluster.having(ETCD)
    up = cluster_steps.working(members, "etcd")
    due = [host for host in up if host.serves("etcd") and "etcd" in steps.get(host.name, {})]
    due = [host for host in due if steps[host.name]["etcd"].restarts]
    if due and len(up) - 1 < min(etcd.quorum(len(members)), len(members) - 1):
        yield (
            f"{listing(host.name for host in due)}: etcd is due for a restart, but cannot spare a member while "
            f"{listing(host.name for host in members if host not in up)} is down. Bring that back, or undo the change."
        )
