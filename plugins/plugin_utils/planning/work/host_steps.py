"""The steps that one host needs, each with its reasons."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

from ....module_utils import layout
from ....module_utils.components import coredns, loadbalance, trust
from ....module_utils.components.worker import KERNEL_DEFAULTS
from ....module_utils.host.reconcile import provisions
from ....module_utils.host.reconcile.changes import compare
from ....module_utils.host.reconcile.ledger import Entry
from ....module_utils.host.reconcile.named_files import LINGERING, PROVIDERS
from ....module_utils.host.records.identity import FORMING
from ..checks import host_checks, orphans, protections, proxy_checks, runtime_checks
from ..model import identities, membership, unset
from ..model.cluster import Cluster, Host
from ..plan import Controller, Work
from ..specs import (
    anonymous,
    deliveries,
    host_specs,
    kernel_specs,
    named_files,
    placed_files,
    preparation_specs,
    site_specs,
)
from ..specs.deliveries import Deliveries
from ..specs.slices import Slice
from . import edge_steps, turns

# Each of these proves that etcd has had a quorum.
FORMING_STEPS = ("etcd", "loadbalance", "control_plane", "worker")
# Once these have changed, the nodes' old way to the API may be gone.
ENDPOINT_STEPS = frozenset({"loadbalance", "control_plane"})
# Whatever changes in these, a later step may need it.
FOUNDATIONS = ("software", "open_ports", "local_proxy", "loadbalance", "yurthub", "kubelet_redirect")


def steps_for(
    cluster: Cluster, host: Host, record: dict[str, Any], controller: Controller, problems: list[str]
) -> dict[str, Work]:
    """`record` is the identity that the host is to have."""
    slices = host_specs.slices(cluster, host, controller)
    components = [component for each in slices for component in each.components]
    problems += host_checks.conflicts(host, components, site_specs.packaged(cluster))
    problems += [*named_files.refusals(cluster, host, components), *orphans.refusals(cluster, host, components)]
    problems += [
        *anonymous.refusals(cluster, host),
        *placed_files.refusals(cluster, host),
        *unset.refusals(cluster, host),
        *preparation_specs.refusals(cluster, host, controller),
        *protections.refusals(host, components),
        *proxy_checks.refusals(cluster, host, components),
        *runtime_checks.refusals(cluster, host, components),
    ]
    problems += host_checks.left_without_dns(cluster, host)
    due = deliveries.needed(cluster, host, components, controller)
    marker = next(each.step for each in slices if each.step in FORMING_STEPS) if record["state"] == FORMING else None
    in_turn = turns.awaited(cluster, host) if turns.is_disturbed(cluster, host, controller) else {}
    steps = {
        "credentials": _credentials(cluster, host, due, record),
        "binaries": binaries(due),
        **{each.step: component_step(host, each, due, each.step == marker, in_turn.get(each.step)) for each in slices},
    }
    if kernel_specs.is_whole_member(host):
        steps.update(_kernel_changes(steps, turns.peers(host, components)))
    steps.update(edge_steps.around_hub(cluster, host, steps.get("yurthub"), layout.CA in due.copies, controller.now))
    if "etcd" in steps and (reason := membership.why_join(cluster, host)):
        member = steps.pop("etcd")
        steps["etcd_join"] = Work(member.arguments, [f"join etcd as a learner: {reason}", *member.reasons])
    if "preparation" in steps and "preparation" not in host.seen.host.ledger:
        steps["preparation"].arguments["provides"] = _provisions(slices)
    steps["etcd_outdate"] = membership.outdating(cluster, host)
    if "local_proxy" not in steps:
        steps["retire_local_proxy"] = _retirement(host, loadbalance.names(local=True), {"local": True})
    if not steps.keys() & {"coredns", "edge_dns"}:
        steps["retire_coredns"] = _retirement(host, coredns.NAMES, {})
    return {name: step for name, step in steps.items() if step.reasons}


def _provisions(slices: list[Slice]) -> list[dict[str, Any]]:
    """A new node's preparation installs the packages of its other components too, but not the operator's."""
    # A prehook may choose the source of a balancer's.
    own = (each for each in slices if each.step not in ("software", "loadbalance"))
    first = sorted(own, key=lambda each: each.step != "preparation")
    return provisions.needs_of(component for each in first for component in each.components)


def _kernel_changes(steps: dict[str, Work], peers: dict[str, Any]) -> Iterator[tuple[str, Work]]:
    """A kernel is under all that its host serves, so members take turns. The repair of a drift does not wait."""
    for name in steps.keys() & kernel_specs.STEPS:
        work = steps[name]
        if not all(reason.startswith("repair ") for reason in work.reasons):
            yield name, dataclasses.replace(work, arguments={**work.arguments, "spared_by": peers}, alone=True)
    # The sysctls of slipway_hardening come with the kubelet.
    agents = steps.get("worker")
    if agents and agents.can_wait and not moves_endpoint(agents) and KERNEL_DEFAULTS in " ".join(agents.reasons):
        yield "worker", dataclasses.replace(agents, alone=True)


def _credentials(cluster: Cluster, host: Host, due: Deliveries, record: dict[str, Any]) -> Work:
    observed = host.seen.host
    trust_paths = identities.trust_paths(cluster, host)
    leftovers = [path for path in observed.staged if path not in due.arriving]
    trust_changes = compare(trust.component(trust_paths), observed, due.arriving)
    entry = observed.ledger.get(trust.NAME)
    if host.seen.identity is None:
        reasons = [f"make it a member of {cluster.settings.cluster_name}, with its keys and certificates"]
    else:
        reasons = [
            *(["update its record of the cluster"] if host.seen.identity != record else []),
            *(f"send {path}" for path in due.copies if path not in trust_paths),
            *trust_changes.describe(),
            *(["finish an interrupted change"] if entry and not entry.settled else []),
            *(f"issue the certificate {leaf.name}: {reason}" for leaf, reason in due.leaves.items()),
            *(["give the kubelet a bootstrap token"] if due.token else []),
            *(f"discard the unused copy of {path}" for path in leftovers),
        ]
    arguments = {
        "identity": record,
        "trust": trust_paths,
        "discard": leftovers,
        "copies": due.copies,
        "leaves": [{**vars(leaf)} for leaf in due.leaves],
        "life": cluster.settings.certificate_life,
        "bootstrap_endpoint": cluster.endpoint if due.token else "",
        "set_aside": cluster.set_aside.get(host.name, {}),
    }
    return Work(arguments, reasons)


def binaries(due: Deliveries) -> Work:
    files = [{"path": path, **vars(file)} for path, file in due.files.items()]
    reasons = [
        *dict.fromkeys(f"send {name} {version}" for name, version, _architecture in due.programs.values()),
        *(f"send {file.source}" for file in due.files.values()),
    ]
    return Work({"programs": due.programs, "files": files}, reasons)


def component_step(
    host: Host, part: Slice, due: Deliveries, marks_formed: bool = False, awaited: dict[str, object] | None = None
) -> Work:
    """With `awaited` arguments it waits for its host's turn."""
    reasons, restarts = _differences(host, part, due)
    unwanted = _unwanted(host, part)
    reasons[:0] = [_removal(host.seen.host.ledger[name]) for name in unwanted]
    if marks_formed and not reasons:
        reasons.append("record that the cluster is formed")
    arguments = {**part.arguments, **(awaited or {})}
    if part.step == "software" and due.packaged:
        arguments["supplies"] = due.packaged
        reasons += [f"take {path} from the software" for path in due.packaged]
    return Work(
        arguments,
        reasons,
        tuple(restarts),
        halts=awaited is not None,
        in_turn=awaited is not None,
        can_wait=_only_reconfigures(host, part, due),
        is_down=not all(host.serves(each.name) for each in part.components),
        owns=part.names,
        removes=unwanted,
    )


def moves_endpoint(work: Work | None) -> bool:
    """Whether a kubelet that runs gets another way to the API."""
    return bool(work and f"write {layout.KUBELET_KUBECONFIG}" in work.reasons)


def _only_reconfigures(host: Host, part: Slice, due: Deliveries) -> bool:
    return part.step not in FOUNDATIONS and all(
        host.serves(each.name)
        and host.seen.version_of(each.name) == each.version
        and due.arriving.keys().isdisjoint([*each.also_reads, *(item.path for item in each.delivered)])
        for each in part.components
    )


def _differences(host: Host, part: Slice, due: Deliveries) -> tuple[list[str], list[str]]:
    """In words, and the components that restart."""
    observed = host.seen.host
    reasons, restarts = [], []
    for component in part.components:
        entry = observed.ledger.get(component.name)
        if entry is None:
            reasons.append(f"install {component.name} {component.version}".strip())
            continue
        changes = compare(component, observed, due.arriving)
        reasons += (described := changes.describe())
        if changes.restart:
            restarts.append(component.name)
        elif problem := host.seen.problems.get(component.name):
            reasons.append(f"repair {component.name}: {problem}")
        elif not entry.settled:
            reasons.append(f"finish the interrupted change of {component.name}")
        elif changes.reload and not described:
            reasons.append(f"reload the unit of {component.name}")
    if lingering := observed.ledger.get(LINGERING):
        listed = {item.path for component in part.components for item in component.delivered}
        reasons += [f"keep {path}, which is listed again" for path in lingering.files if path in listed]
    return reasons, restarts


def _unwanted(host: Host, part: Slice) -> tuple[str, ...]:
    wanted = {component.name for component in part.components}
    return tuple(name for name in part.names if name in host.seen.host.ledger and name not in wanted)


def _removal(entry: Entry) -> str:
    if entry.name not in PROVIDERS:
        return f"remove {entry.name}"
    return f"remove the {entry.name}: {', '.join([*(f'package {name}' for name in entry.packages), *entry.files])}"


def _retirement(host: Host, names: tuple[str, ...], arguments: dict[str, Any]) -> Work:
    present = tuple(name for name in names if name in host.seen.host.ledger)
    reasons = [f"remove {name}, which nothing uses any more" for name in present]
    return Work({**arguments, "state": "absent"}, reasons, can_wait=True, removes=present)
