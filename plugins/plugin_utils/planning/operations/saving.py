"""Planning a backup: on request, and before an upgrade."""

from __future__ import annotations

from typing import Any

from ....module_utils import layout
from ....module_utils.agents import backup
from ....module_utils.components.backup_schedule import PASSPHRASE
from ....module_utils.host.records import state
from ...settings.values import version_key
from ..checks import cluster_checks, confirming
from ..model import backup_policy, keyring, versions
from ..model.cluster import Answers, Cluster, Host
from ..plan import Controller, Plan, Work
from ..specs import backup_specs
from ..work import backup_copies, key_steps


def plan(cluster: Cluster, _answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    cluster = cluster.selecting([name for name, host in cluster.hosts.items() if not host.outdated])
    if cluster.spoiled_keys:
        cluster = keyring.gathered(cluster, accepted=cluster.spoiled_keys)
    result, settings = Plan(cluster, f"back it up to {controller.backup_file}", read_only=True), cluster.settings
    problems += cluster_checks.renaming(cluster)
    if not controller.backup_file:
        problems.append("slipway_backup_file is not set. Name the archive to write, or a folder for it.")
    if not (settings.backup_passphrase or settings.backup_plaintext):
        problems.append(
            "slipway_backup_passphrase is not set, and the archive holds the cluster's keys and every Secret. "
            + backup_policy.BOTH_WAYS
        )
    problems += confirming.unfinished_restore(cluster)
    if not cluster.formed:
        problems.append("None of the hosts that answered is in a cluster, so there is nothing to back up.")
    elif cluster.keys is None:
        problems += keyring.refusals(cluster)
    else:
        result.warnings += [f"{path} was changed, and is saved as it is now." for path in cluster.keys.accepted]
        host = min(cluster.key_holders, key=lambda host: (host.outdated, not host.serves("kube-apiserver")))
        problems += confirming.outdated([host])
        name = backup.name_of(backup.REQUESTED, controller.now.timestamp(), bool(settings.backup_passphrase))
        lent = key_steps.add_lending(result, keyring.lenders(cluster, host))
        arguments = {"name": name, "file": controller.backup_file, "lent": lent, "rebuilt": dict(cluster.keys.rebuilt)}
        result.cluster_steps["backup"] = step = Work({**_source(cluster, host), **arguments})
        result.assign(backup_host=[host])
        # Nothing tells a job whether its folder is a volume.
        if controller.is_awx_job:
            step.arguments["keep"] = backup_copies.kept_of(cluster, name)
            result.advice.append(
                f"{controller.backup_file} ends with this job unless it is on a volume, so {host.name} keeps its copy: "
                f"{layout.BACKUP_DIR}/{name}. To restore that, set slipway_backup_file to {name}."
            )
    return result


def add_before_upgrade(result: Plan, controller: Controller) -> None:
    """On every control-plane host. Not when one is resumed: what is worth having is the state before it began."""
    cluster = result.cluster
    now = {project: versions.running(cluster, project) for project in ("kubernetes", "etcd")}
    changing = [project for project in now if now[project] - {cluster.versions[project]}]
    if all(cluster.versions[project] in now[project] for project in changing):
        return
    is_told = bool(cluster.settings.backup_passphrase)
    # The step falls back to its own host's passphrase.
    holders = [host for host in cluster.key_holders if host.seen.host.intact(PASSPHRASE)]
    name = backup.name_of(backup.BEFORE_UPGRADE, controller.now.timestamp(), is_told or bool(holders))
    for host in holders if holders and not is_told else cluster.key_holders:
        if host.selected and host.serves("kube-apiserver"):
            arguments = {**_source(cluster, host), "name": name, "keep": backup_copies.kept_of(cluster, name)}
            result.add(host, "upgrade_backup", Work(arguments, [f"back up the cluster as {name}"]))


def running_versions(cluster: Cluster) -> dict[str, str]:
    return {
        project: max(versions.running(cluster, project), key=version_key, default=version)
        for project, version in cluster.versions.items()
    }


def _source(cluster: Cluster, host: Host) -> dict[str, Any]:
    record = {"format": state.FORMAT, **(host.seen.identity or {})}
    return {**backup_specs.backup_source(cluster, host), "cluster": record, "versions": running_versions(cluster)}
