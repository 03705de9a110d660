"""Planning one pass of `rotate_ca` or `rotate_keys`: move the keys to the next stage, and converge."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

from ....module_utils import layout
from ....module_utils.host.reconcile.changes import UNKNOWN
from ...pki import rotation
from ...pki.authority import CA_SUBJECTS
from ...pki.rotation import CAS, IDLE, KEYS, Rotation
from ...settings.inventory import listing
from ...settings.roles import CONTROL_PLANE, ETCD
from ..checks import cluster_checks, confirming
from ..model import exposure, keyring
from ..model.cluster import Answers, Cluster, Host, Keys, Unreached
from ..plan import Controller, Plan, Work
from ..work import rekeying
from . import converging

HEADINGS = {
    "trust": "trust the new CAs beside the old",
    "reissue": "reissue every certificate from the new CAs",
    "drop": "drop the old CAs",
    "accept": "accept the new keys beside the old",
    "switch": "sign and encrypt with the new keys",
    "retire": "retire the old keys",
    IDLE: "end the rotation",
}
NOTHING = "nothing to do in this pass"


def authorities(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    problems += cluster_checks.unconfirmed(cluster, "rotate_ca ends every certificate and kubeconfig of the cluster")
    if not (own := _rotatable(CAS, cluster, problems)):
        return Plan(cluster)
    stage = controller.stage
    advances = _advances(CAS, cluster, own, stage) and (stage == "trust" or not controller.check_mode)
    if stage != "trust" and not advances:
        return Plan(cluster, NOTHING, read_only=True)
    if stage != "trust":
        if obstacle := _out_of_reach(cluster, cluster.essential, "need the old CAs"):
            problems.append(Unreached(f"{obstacle} Both CAs stay trusted. {_way_on(cluster, CAS)}"))
    elif advances:
        problems += _same_cas(own, controller)
    result = _converge(cluster, own, stage if advances else "", answers, controller, problems)
    reached = stage if advances else own.stage
    if reached == "trust" and "api_access" in result.cluster_steps:
        arguments = {"certificates": 2, "evict": cluster.settings.restart_pods, "force": cluster.settings.drain_force}
        result.cluster_steps["stale_pods"] = Work(arguments, ["restart the pods that know only the old CA"])
    if reached == IDLE:
        result.advice.append("The old CAs are gone. Hand out the new admin.conf, and take a new backup.")
    return result


def keys(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    problems += cluster_checks.unconfirmed(cluster, "rotate_keys ends every service-account token of the cluster")
    if not (own := _rotatable(KEYS, cluster, problems)):
        return Plan(cluster)
    stage, is_first = controller.stage, controller.stage == "accept"
    advances = _advances(KEYS, cluster, own, stage) or (controller.check_mode and _would_come(cluster, own, stage))
    if not (is_first or advances):
        return Plan(cluster, NOTHING, read_only=True)
    reached, gives_back = stage if advances else own.stage, is_first and own.mark.borrowed
    if refusals := list(_servers_missing(cluster, gives_back)):
        problems += refusals
        return Plan(cluster)
    # An etcd member that has missed the rewriting may one day be the only one left.
    members = [host for host in cluster.having(ETCD) if not cluster.is_new(host)]
    silence = _out_of_reach(cluster, members, "have tokens or data that need the old keys")
    waiting = silence and Unreached(f"{silence} Those keys stay trusted. {_way_on(cluster, KEYS)}")
    if waiting and advances and reached == "retire" and not controller.check_mode:
        problems.append(waiting)
    # Only the control plane has these keys, so no other host's silence keeps the new ones from coming into use.
    answering = cluster.selecting([host.name for host in cluster.surveyed])
    result = _converge(answering, own, stage if advances else "", answers, controller, problems, gives_back)
    if problems:
        return result
    if is_first:
        rekeying.add_beginning(result, gives_back, looks_ahead=reached == "accept")
    if reached == "accept" and silence:
        result.warnings.append(f"{silence} The run will stop before it retires those keys.")
    if reached == "switch":
        rekeying.add_replacements(result, with_tokens=not silence)
        result.shortfalls += [waiting] if waiting else []
    if reached == "retire" and advances and not controller.check_mode:
        rekeying.add_last_search(result)
    if reached == IDLE and not controller.check_mode:
        result.advice.append("The keys that Slipway keeps are new. Take a new backup: earlier ones hold the old keys.")
        result.advice += exposure.warnings(cluster)
    return result


def _rotatable(kind: Rotation, cluster: Cluster, problems: list[str]) -> Keys | None:
    if first := confirming.refusals(cluster):
        problems += first
    elif not (cluster.formed and cluster.keys):
        problems += keyring.refusals(cluster) if cluster.formed else ["No cluster is formed yet. Run `site` first."]
    elif (other := cluster.keys.mark.rotation) and other is not kind:
        problems.append(
            f"A rotation of {other.subject} is at its stage `{cluster.keys.stage}`, and only one can be under way. "
            f"Finish it with `{other.playbook}`, and run {kind.playbook} again."
        )
    else:
        return cluster.keys
    return None


def _is_ending(kind: Rotation, cluster: Cluster, own: Keys) -> bool:
    """Some hosts have ended the last rotation, and some not yet."""
    stages = {(host.seen.rotation or {}).get("stage") for host in cluster.surveyed}
    return own.stage == IDLE and kind.stages[-1] in stages


def _advances(kind: Rotation, cluster: Cluster, own: Keys, stage: str) -> bool:
    """The first pass finishes whatever stage an earlier run has begun, so a later one may build on it."""
    return own.stage == kind.before(stage) and not _is_ending(kind, cluster, own)


def _would_come(cluster: Cluster, own: Keys, stage: str) -> bool:
    """In check mode, the passes before this one have changed nothing."""
    ahead = (*KEYS.stages, IDLE)[(IDLE, *KEYS.stages).index(own.stage) :]
    return stage in ahead and not _is_ending(KEYS, cluster, own)


def _converge(
    cluster: Cluster,
    own: Keys,
    stage: str,
    answers: Answers,
    controller: Controller,
    problems: list[str],
    gives_back: bool = False,
) -> Plan:
    """To `stage`, or else to the one that has begun."""
    if gives_back:
        digests = {**own.digests, **dict.fromkeys(rotation.BORROWING, UNKNOWN)}
        own = dataclasses.replace(own, digests=digests, mark=own.mark.next(borrowed=False))
    own = _next_keys(own, stage, cluster.manages_etcd) if stage else own
    members = cluster.without([host.name for host in cluster.hosts.values() if cluster.is_new(host)])
    api_steps = () if own.stage == IDLE else ("nodes", "policy_warning", "verify")
    rotated, options = dataclasses.replace(members, keys=own), {"advance": stage or None, "give_back": gives_back}
    result = converging.converge(rotated, answers, controller, problems, api_steps, key_options=options)
    result.heading = HEADINGS[own.stage]
    return result


def _same_cas(own: Keys, controller: Controller) -> Iterator[str]:
    for name in CA_SUBJECTS:
        path = layout.certificate(name)
        if layout.key(name) in controller.supplied and controller.supplied[path] == own.digests.get(path):
            yield f"slipway_ca_dir still has the cluster's {name}.crt. Put the new CA there, or unset it."


def _servers_missing(cluster: Cluster, gives_back: bool) -> Iterator[str]:
    servers = [host for host in cluster.having(CONTROL_PLANE) if not cluster.is_new(host)]
    if silent := [host.name for host in servers if host.survey is None]:
        yield (
            f"{listing(silent)}: unreachable or not in the inventory, but every API server must know a new key before "
            "any uses it. Bring these back or `delete` them, and run rotate_keys again."
        )
    if gives_back and not any(host.serves("kube-apiserver") for host in servers):
        yield "No API server is serving, and one must first rewrite the data of the last restore. Run `site`."


def _out_of_reach(cluster: Cluster, members: list[Host], need: str) -> str:
    if cluster.nodes is None:
        return f"No API server lists the nodes, so it is not known which still {need}."
    behind = {*cluster.nodes, *(host.node_name for host in members)} - {host.node_name for host in cluster.surveyed}
    return f"{listing(behind, 100)}: unreachable or not in the inventory, and they may still {need}." if behind else ""


def _way_on(cluster: Cluster, kind: Rotation) -> str:
    first = "Run `site`" if cluster.nodes is None else "Bring these back or `delete` them"
    return f"{first}, and run {kind.playbook} again."


def _next_keys(own: Keys, stage: str, manages_etcd: bool) -> Keys:
    paths = rotation.changing(stage, manages_etcd)
    held = {path: rotation.rearranged(pem, stage) if path in paths else pem for path, pem in own.certificates.items()}
    digests, ids = {**own.digests, **dict.fromkeys(paths, UNKNOWN)}, own.token_keys
    ids = {"switch": (*ids[-1:], *ids[:-1]), "retire": ids[:1]}.get(stage, ids)
    return dataclasses.replace(own, digests=digests, certificates=held, mark=own.mark.next(stage), token_keys=ids)
