"""Planning a backup: on request, and before an upgrade."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils.components.backup_schedule import PASSPHRASE
from ...module_utils.host import state
from ..settings.inventory import listing
from ..settings.roles import CONTROL_PLANE
from ..settings.values import version_key
from . import backup_specs, cluster_checks, confirming, key_steps, keyring, versions
from .model import Answers, Cluster, Host
from .plan import Controller, Plan, Step

UNSET_PASSPHRASE = (
    "the scheduled backups are encrypted, but slipway_backup_passphrase is not set. Set it; or, for plain backups, "
    "first run `site` once with slipway_backup_schedule set to `never`."
)


def plan(cluster: Cluster, _answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    if cluster.spoiled_keys:
        cluster = keyring.gathered(cluster, accepted=cluster.spoiled_keys)
    result = Plan(cluster, f"back it up to {controller.backup_file}", read_only=True)
    problems += cluster_checks.renaming(cluster)
    if not controller.backup_file:
        problems.append("slipway_backup_file is not set. Name the archive to write, or a folder for it.")
    problems += [*confirming.unfinished_restore(cluster), *_forgotten_passphrase(cluster)]
    if not cluster.formed:
        problems.append("None of the hosts that answered is in a cluster, so there is nothing to back up.")
    elif cluster.keys is None:
        problems += keyring.refusals(cluster)
    else:
        result.warnings += [f"{path} was changed, and is saved as it is now." for path in cluster.keys.accepted]
        host = _add(result, {"file": controller.backup_file}, [])
        lent = key_steps.add_lending(result, host)
        result.cluster_steps["backup"].arguments.update(lent=lent, rebuilt=dict(cluster.keys.rebuilt))
    return result


def _forgotten_passphrase(cluster: Cluster) -> Iterator[str]:
    """Leaving the variable out must not put the keys into backups in the clear."""
    holders = [host.name for host in cluster.surveyed if PASSPHRASE in host.seen.host.files]
    if holders and not cluster.settings.backup_passphrase:
        yield f"{listing(holders)}: {UNSET_PASSPHRASE}"


def schedule_refusals(cluster: Cluster) -> Iterator[str]:
    """A host keeps its passphrase while the variable is unset. One that is new, or has lost the file, has none."""
    if cluster.settings.backup_passphrase or not cluster.settings.backup_schedule:
        return
    servers = [host for host in cluster.having(CONTROL_PLANE) if host.survey]
    is_encrypted = any(PASSPHRASE in entry.files for host in servers for entry in host.seen.host.ledger.values())
    lacking = [host.name for host in servers if host.selected and not host.seen.host.intact(PASSPHRASE)]
    if is_encrypted and lacking:
        yield f"{listing(lacking)}: {PASSPHRASE} is missing or changed, and {UNSET_PASSPHRASE}"


def add_before_upgrade(result: Plan) -> None:
    """Not when one is resumed: what is worth having is the state before it began."""
    cluster = result.cluster
    now = {project: versions.running(cluster, project) for project in ("kubernetes", "etcd")}
    changing = [project for project in now if now[project] - {cluster.versions[project]}]
    begun = all(cluster.versions[project] in now[project] for project in changing)
    if changing and not begun and any(host.serves("kube-apiserver") for host in cluster.key_holders):
        _add(result, {}, ["back up the cluster"])


def _add(result: Plan, arguments: dict[str, str], reasons: list[str]) -> Host:
    cluster = result.cluster
    # The module falls back to its own host's passphrase.
    host = min(
        cluster.key_holders, key=lambda host: (not host.serves("kube-apiserver"), not host.seen.host.intact(PASSPHRASE))
    )
    running = {
        project: max(versions.running(cluster, project), key=version_key, default=version)
        for project, version in cluster.versions.items()
    }
    record = {"format": state.FORMAT, **(host.seen.identity or {})}
    source = {**backup_specs.backup_source(cluster, host), "cluster": record, "versions": running}
    result.cluster_steps["backup"] = Step({**source, **arguments}, reasons)
    result.assign(backup_host=[host])
    return host
