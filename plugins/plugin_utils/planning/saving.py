"""Planning a backup: on request, and before an upgrade."""

from __future__ import annotations

from ..settings.values import version_key
from . import cluster_checks, specs, versions
from .model import Answers, Cluster
from .plan import Controller, Plan, Step


def plan(cluster: Cluster, _answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    result = Plan(cluster, f"back it up to {controller.backup_file}", read_only=True)
    problems += cluster_checks.renaming(cluster)
    if not controller.backup_file:
        problems.append("slipway_backup_file is not set. Name the archive to write, or a folder for it.")
    if not (cluster.formed and cluster.key_holders):
        problems.append("No control-plane host with the cluster's keys has answered, so there is nothing to back up.")
    else:
        _add(result, {"file": controller.backup_file}, [])
    return result


def add_before_upgrade(result: Plan) -> None:
    """Not when one is resumed: what is worth having is the state before it began."""
    cluster = result.cluster
    now = {project: versions.running(cluster, project) for project in ("kubernetes", "etcd")}
    changing = [project for project in now if now[project] - {cluster.versions[project]}]
    begun = all(cluster.versions[project] in now[project] for project in changing)
    if changing and not begun and any(host.serves("kube-apiserver") for host in cluster.key_holders):
        _add(result, {}, ["back up the cluster"])


def _add(result: Plan, arguments: dict[str, str], reasons: list[str]) -> None:
    cluster = result.cluster
    host = min(cluster.key_holders, key=lambda host: not host.serves("kube-apiserver"))
    running = {
        project: max(versions.running(cluster, project), key=version_key, default=version)
        for project, version in cluster.versions.items()
    }
    result.cluster_steps["backup"] = Step(
        {**specs.backup_source(cluster, host), "versions": running, **arguments}, reasons
    )
    result.assign(backup_host=[host])
