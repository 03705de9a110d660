"""Planning one pass of `rotate_ca`: move the keys to the next stage, and converge."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

from ....module_utils import layout
from ....module_utils.host.reconcile.changes import UNKNOWN
from ...pki import rotation
from ...pki.authority import CA_SUBJECTS
from ...settings.inventory import listing
from ..checks import cluster_checks, confirming
from ..model import keyring
from ..model.cluster import Answers, Cluster, Keys
from ..plan import Controller, Plan, Work
from . import converging

HEADINGS = {
    "trust": "trust the new CAs beside the old",
    "reissue": "reissue every certificate from the new CAs",
    "drop": "drop the old CAs",
    "idle": "end the rotation",
}


def plan(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    problems += cluster_checks.unconfirmed(cluster, "rotate_ca ends every certificate and kubeconfig of the cluster")
    if first := confirming.refusals(cluster):
        problems += first
        return Plan(cluster)
    if not (cluster.formed and cluster.keys):
        problems += keyring.refusals(cluster) if cluster.formed else ["No cluster is formed yet. Run `site` first."]
        return Plan(cluster)
    stage, current = controller.stage, cluster.keys.stage
    # Some hosts may have ended the last rotation, and some not yet.
    unfinished = current != "idle" or any(
        (host.seen.rotation or {}).get("stage") == "drop" for host in cluster.surveyed
    )
    # The first pass finishes whatever stage an earlier run has begun, so a later one may build on it.
    advances = not unfinished if stage == "trust" else current == rotation.before(stage) and not controller.check_mode
    if stage != "trust" and not advances:
        return Plan(cluster, "nothing to do in this pass", read_only=True)
    problems += _refusals(cluster, cluster.keys, controller, advances)
    keys = _next_keys(cluster.keys, stage, cluster.manages_etcd) if advances else cluster.keys
    members = cluster.without([host.name for host in cluster.hosts.values() if cluster.is_new(host)])
    api_steps = () if keys.stage == "idle" else ("nodes", "policy_warning", "verify")
    rotated, options = dataclasses.replace(members, keys=keys), {"advance": stage} if advances else {}
    result = converging.converge(rotated, answers, controller, problems, api_steps, key_options=options)
    result.heading = HEADINGS[keys.stage]
    if keys.stage == "trust" and "api_access" in result.cluster_steps:
        arguments = {"certificates": 2, "evict": cluster.settings.restart_pods, "force": cluster.settings.drain_force}
        result.cluster_steps["stale_pods"] = Work(arguments, ["restart the pods that know only the old CA"])
    if keys.stage == "idle":
        result.advice.append("The old CAs are gone. Hand out the new admin.conf, and take a new backup.")
    return result


def _refusals(cluster: Cluster, keys: Keys, controller: Controller, advances: bool) -> Iterator[str]:
    if controller.stage == "trust":
        for name in CA_SUBJECTS if advances else ():
            path = layout.certificate(name)
            if layout.key(name) in controller.supplied and controller.supplied[path] == keys.digests.get(path):
                yield f"slipway_ca_dir still has the cluster's {name}.crt. Put the new CA there, or unset it."
        return
    reached = {host.node_name for host in cluster.surveyed}
    known = {*(cluster.nodes or {}), *(host.node_name for host in cluster.essential)}
    if cluster.nodes is None:
        yield "No API server lists the nodes, so it is not known who still needs the old CAs. Run `site`."
    elif behind := known - reached:
        yield (
            f"{listing(behind, 100)}: unreachable or not in the inventory, and they may still need the old CAs. "
            "Both CAs stay trusted. Bring these back or `delete` them, and run rotate_ca again."
        )


def _next_keys(keys: Keys, stage: str, manages_etcd: bool) -> Keys:
    paths = rotation.changing(stage, manages_etcd)
    held = {path: rotation.rearranged(pem, stage) if path in paths else pem for path, pem in keys.certificates.items()}
    digests = {**keys.digests, **dict.fromkeys(paths, UNKNOWN)}
    return dataclasses.replace(keys, digests=digests, certificates=held, stage=stage)
