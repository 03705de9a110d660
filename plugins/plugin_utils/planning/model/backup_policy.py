"""The backups that are in force: what the variables say, and for each that is unset, what the hosts remember."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ....module_utils.components.backup_schedule import NAME, NEVER, PASSPHRASE
from ...settings.inventory import listing
from ...settings.roles import CONTROL_PLANE
from ...settings.variables import ClusterSettings
from .cluster import Cluster, Host

DEFAULT_SCHEDULE = ClusterSettings().backup_schedule
BOTH_WAYS = "Set slipway_backup_passphrase to encrypt it, or slipway_backup_plaintext to true to let it leave as it is."


@dataclass(frozen=True)
class Policy:
    schedule: str
    keep: int
    command: list[str]
    encrypted: bool
    # The host whose passphrase counts, if the variable's does not.
    lender: Host | None
    # Encrypted, but no host has the passphrase any more and the variable is unset.
    lacks_passphrase: bool
    # The command would get plain archives, which nobody has allowed.
    withholds_command: bool


def of(cluster: Cluster) -> Policy:
    settings, hosts = cluster.settings, _newest_first(cluster)

    def kept(name: str) -> Any:
        remembered = [host.seen.backup_policy or {} for host in hosts if f"backup_{name}" not in cluster.given]
        return next(
            (each[name] for each in remembered if each.get(name, "") != ""), getattr(settings, f"backup_{name}")
        )

    schedule = kept("schedule") or NEVER
    if schedule == NEVER:
        return Policy(NEVER, settings.backup_keep, [], False, None, False, False)
    # The passphrase of a restore is for its archive, which may be from before the last change of it.
    is_told = bool(settings.backup_passphrase) and not cluster.restoring
    lender = None if is_told else next((host for host in hosts if host.seen.host.intact(PASSPHRASE)), None)
    was_encrypted = any(map(_encrypts, hosts))
    encrypted, command = was_encrypted or bool(settings.backup_passphrase), kept("command")
    return Policy(
        schedule,
        kept("keep"),
        command,
        encrypted,
        lender,
        lacks_passphrase=encrypted and not (lender or settings.backup_passphrase),
        withholds_command=bool(command) and not (encrypted or settings.backup_plaintext),
    )


def _encrypts(host: Host) -> bool:
    """Either the timer's settings or its ledger entry may be lost."""
    entry = host.seen.host.ledger.get(NAME)
    return bool((host.seen.backup_policy or {}).get("encrypted") or (entry and PASSPHRASE in entry.files))


def _newest_first(cluster: Cluster) -> list[Host]:
    """A host that was down or left out has missed the last change. A file that someone has edited counts last."""
    policies = {
        h.name: h.seen.backup_policy for h in cluster.having(CONTROL_PLANE) if h.survey and h.seen.backup_policy
    }
    ordered = sorted(policies, key=lambda name: (not policies[name]["intact"], policies[name]["age"]))
    return [cluster.hosts[name] for name in ordered]


def refusals(cluster: Cluster) -> Iterator[str]:
    servers = [host for host in cluster.having(CONTROL_PLANE) if host.survey and host.selected]
    if not servers:
        return
    policy, names = of(cluster), listing(host.name for host in servers)
    if "backup_schedule" in cluster.given and (fault := max(host.seen.schedule_fault for host in servers)):
        yield (
            f"{names}: slipway_backup_schedule is {policy.schedule!r}, but systemd says: {fault}. Give a time such as "
            "`daily` or `03:30`, or `never`."
        )
    # A restore is urgent, and so is not held up.
    if policy.lacks_passphrase and not cluster.restoring:
        yield (
            f"{names}: the scheduled backups are encrypted, but no host has {PASSPHRASE} intact. Set "
            "slipway_backup_passphrase; or, for plain backups, first run `site` once with slipway_backup_schedule set "
            "to `never`."
        )
    if policy.withholds_command and not cluster.formed:
        yield f"slipway_backup_command would get an archive with the keys and every Secret in the clear. {BOTH_WAYS}"


def shortfalls(cluster: Cluster) -> Iterator[str]:
    servers = [host.name for host in cluster.having(CONTROL_PLANE) if host.survey and host.selected]
    if servers and of(cluster).withholds_command:
        yield (
            f"{listing(servers)}: slipway_backup_command is left as it is, since it is for an archive with the "
            f"cluster's keys and Secrets in the clear. {BOTH_WAYS} Or set the command to []."
        )
