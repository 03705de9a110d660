"""Planning `site` and `join`: bring hosts to what the inventory says."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from ....module_utils import layout
from ....module_utils.errors import SlipwayError
from ...pki import rotation
from ...pki.authority import CA_SUBJECTS
from ...settings.inventory import listing
from ...settings.roles import ETCD
from ..checks import (
    adoption_checks,
    api_document_checks,
    claim_checks,
    cluster_checks,
    confinement_checks,
    confirming,
    flag_checks,
    host_checks,
    kernel_checks,
    network_checks,
    notices,
    policy_checks,
    pool_checks,
    version_checks,
)
from ..model import backup_policy, keeping, membership, mending, versions
from ..model.cluster import Answers, Cluster, Host, Silence, Unreached
from ..model.records import record_for
from ..plan import Controller, Plan, Work
from ..specs import dns_specs, metrics_specs
from ..work import cluster_steps, edge_steps, hook_steps, host_steps, key_steps, release_steps, turns, upkeep
from . import cleanup, saving

JOIN_API_STEPS = ("cluster_access", "nodes", "dns", "metrics_services", "policy_warning", "verify")


def site(
    cluster: Cluster,
    answers: Answers,
    controller: Controller,
    problems: list[str],
    with_addons: bool = True,
    key_options: Mapping[str, object] | None = None,
) -> Plan:
    api_steps = (*JOIN_API_STEPS, "network_objects", *["addons"] * with_addons)
    problems += claim_checks.refusals(cluster, controller.claims)
    problems += pool_checks.refusals(cluster, controller.pools)
    plan = converge(cluster, answers, controller, problems, api_steps, far_last=True, key_options=key_options)
    if not problems:
        plan.warnings += pool_checks.warnings(cluster, controller.pools)
        saving.add_before_upgrade(plan, controller)
        upkeep.add_defragmentation(plan)
        release_steps.add(plan, controller, problems)
    return plan


def join(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    """`site`, for the named hosts and for the members that must point at them."""
    if not cluster.settings.nodes:
        problems.append("slipway_nodes is not set. Name the hosts to add, such as `-e slipway_nodes=w3,w4`.")
    found = {word: cluster.find(word) for word in cluster.settings.nodes}
    for word, host in found.items():
        if host is None or not host.listed_roles:
            problems.append(f"slipway_nodes names {word}, which is in none of the inventory's groups. List it first.")
        elif not host.selected:
            problems.append(f"slipway_nodes names {word}, which --limit leaves out.")
    if not cluster.formed:
        problems.append("None of the hosts that answered is in a cluster, so there is none to join. Run `site`.")
    if not cluster.formed or not any(found.values()):
        return Plan(cluster)
    targets = [host for host in found.values() if host]
    problems += _taken_addresses(cluster, targets)
    names = {host.name for host in targets}
    if any(host.essential for host in targets):
        names |= {host.name for host in cluster.hosts.values() if not cluster.is_new(host) and not is_bare(host)}
    return converge(cluster.selecting(names), answers, controller, problems, JOIN_API_STEPS, far_last=True)


def _taken_addresses(cluster: Cluster, targets: list[Host]) -> Iterator[str]:
    """By the Nodes of hosts that were not surveyed."""
    unseen = {host.node_name for host in cluster.hosts.values() if host.survey is None}
    holders = {node["address"]: name for name, node in (cluster.nodes or {}).items() if name in unseen}
    for host in (host for host in targets if host.survey and host.address in holders):
        yield f"{host.name}: its address {host.address} is that of the Node {holders[host.address]}. Give it another."


def is_bare(host: Host) -> bool:
    return host.survey is not None and host.survey.identity is None


def converge(
    cluster: Cluster,
    answers: Answers,
    controller: Controller,
    problems: list[str],
    api_steps: Collection[str],
    *,
    far_last: bool = False,
    reverting: Collection[str] = (),
    key_options: Mapping[str, object] | None = None,
) -> Plan:
    # Nothing may point at a new host that this run does not set up.
    waiting = [h.name for h in cluster.hosts.values() if cluster.formed and not h.selected and cluster.is_new(h)]
    plan = Plan(cluster.without(waiting))
    if not is_plannable(plan.cluster, answers, controller, problems):
        return plan
    problems += [*confirming.taken_names(plan.cluster), *membership.refusals(plan.cluster)]
    left_out = add_host_steps(plan, controller, problems, lambda host: record_for(plan.cluster, host))
    if problems:
        return plan
    changing = [plan.hosts[name] for name in plan.host_steps]
    turns.add_drains(plan, [host for host in changing if turns.is_disturbed(plan.cluster, host, controller)])
    _add_etcd_pruning(plan)
    cluster_steps.add_api_steps(plan, controller, api_steps)
    if "api_access" in plan.cluster_steps:
        edge_steps.add_cluster_side(plan, reverting)
    plan.nodes_go_first = bool(plan.turns) and versions.backs_out(plan.cluster)
    if far_last and "nodes" in plan.cluster_steps and not plan.nodes_go_first:
        plan.far = {h.name for h in changing if h.yurt_mode == "edge" and "binaries" in plan.host_steps[h.name]}
    key_steps.add_keys(plan, **key_options or {})
    hook_steps.add_arrivals(plan, controller)
    if cluster.settings.clean_failed_hosts and not controller.check_mode:
        _add_undoing(plan)
    plan.warnings += notices.warnings(plan.cluster, [*left_out, *waiting], controller.now)
    plan.warnings += claim_checks.warnings(plan.cluster, controller.claims)
    plan.shortfalls += unreachable(plan.cluster, answers)
    return plan


def is_plannable(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> bool:
    """A spec needs sound names and addresses. So does counting etcd's members, which would raise false alarms."""
    if first := [*confirming.refusals(cluster), *adoption_checks.unadopted(cluster)]:
        problems += first
        return False
    blocking = [*host_checks.refusals(cluster, answers), *cluster_checks.refusals(cluster, answers)]
    problems += [*blocking, *network_checks.refusals(cluster), *_supplied_cas(cluster, controller)]
    problems += () if blocking else [*version_checks.refusals(cluster, controller), *flag_checks.refusals(cluster)]
    problems += [*confinement_checks.refusals(cluster, controller), *keeping.refusals(cluster)]
    problems += () if blocking else kernel_checks.refusals(cluster)
    problems += () if blocking else policy_checks.refusals(cluster)
    problems += () if blocking else api_document_checks.refusals(cluster)
    problems += [*dns_specs.refusals(cluster), *metrics_specs.refusals(cluster)]
    return not blocking


def add_host_steps(
    plan: Plan, controller: Controller, problems: list[str], record_of: Callable[[Host], dict[str, Any]]
) -> list[str]:
    """Returns the hosts that need steps but are not selected."""
    cluster = plan.cluster
    left_out = []
    for host in cluster.surveyed:
        # It was surveyed only because slipway_nodes names it.
        if not host.roles or host.is_left_behind:
            continue
        record = record_of(host)
        try:
            steps = host_steps.steps_for(cluster, host, record, controller, problems if host.selected else [])
        except SlipwayError as error:
            problems.append(f"{host.name}: {error}")
            continue
        steps = mending.with_repairs(host, record, steps)
        if steps and host.selected:
            plan.host_steps[host.name] = steps
        elif steps:
            left_out.append(host.name)
    problems += [*membership.restart_refusals(cluster, plan.host_steps), *backup_policy.refusals(cluster)]
    return left_out


def unreachable(cluster: Cluster, answers: Answers) -> Iterator[str]:
    if names := [h.name for h in cluster.hosts.values() if h.selected and isinstance(answers.get(h.name), Silence)]:
        yield Unreached(f"{listing(names, 100)}: unreachable, and so not brought up to date.")


def _supplied_cas(cluster: Cluster, controller: Controller) -> Iterator[str]:
    if cluster.keys is None or cluster.keys.mark.rotation is rotation.CAS:
        return
    for name in CA_SUBJECTS:
        path = layout.certificate(name)
        if layout.key(name) in controller.supplied and controller.supplied[path] != cluster.keys.digests.get(path):
            yield (
                f"slipway_ca_dir has another {name}.crt than the cluster. Supply the cluster's own, or run `rotate_ca`."
            )


def _add_etcd_pruning(plan: Plan) -> None:
    """etcd admits nobody while it lists a member that cannot answer, so all former selves go first."""
    cluster = plan.cluster
    joining = [host.address for host in cluster.having(ETCD) if "etcd_join" in plan.host_steps.get(host.name, {})]
    listed = cluster.etcd_members or membership.voters(cluster)
    if stale := [address for address in joining if address in listed]:
        staying = membership.holding_data(cluster)
        plan.cluster_steps["etcd_prune"] = Work(
            {"remove": stale, "names": membership.names_at(cluster, stale), "staying": [h.address for h in staying]},
            [f"remove the former etcd member at {address}" for address in stale],
        )
        plan.assign(etcd_member=staying[:1])


def _add_undoing(plan: Plan) -> None:
    cluster = plan.cluster
    newcomers = [host for host in cluster.surveyed if host.name in plan.host_steps and host.seen.identity is None]
    # What a playbook of the operator's has put there is not this run's to undo.
    newcomers = [host for host in newcomers if not host.seen.host.ledger]
    for host in newcomers:
        plan.add(host, "undo", Work(cleanup.meant(cluster, host)))
    if newcomers:
        plan.cluster_steps["undo_nodes"] = Work(
            {"nodes": {host.name: host.node_name for host in newcomers}}, best_effort=True
        )
