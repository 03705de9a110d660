"""Keeps the evidence in step with the channels, the clusters and the operator's release. No I/O."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime, timedelta

from ....module_utils.errors import SlipwayError
from ...settings.fleet import FleetSettings
from ..sources.channels import Head
from ..sources.registry import Cluster
from ..status.evidence import LONG_AGO, OPERATIONS, Entry, History, minor, shown_by
from ..status.ledger import Ledger
from .membership import Membership

KEPT_VERSIONS = 20


def note_head(history: History, head: Head, now: datetime) -> None:
    entry = history.entry(head.digest)
    latest = max((each.seen_at for each in history.entries.values() if each is not entry), default=LONG_AGO)
    if entry.seen_at <= latest:
        # Later than all others, even if the clock has been set back.
        entry.seen_at = max(now, latest + timedelta(microseconds=1))
        entry.commit, entry.kubernetes, entry.unsaved = head.commit, head.kubernetes, True


def note_status(ledger: Ledger, cluster: Cluster, kubernetes: Callable[[str], str]) -> None:
    """This also finishes the notes of a killed pass, and begins those of a fleet from before there were any."""
    status = cluster.status
    for digest, trial in shown_by(status) if status.channel else ():
        history = ledger.history(status.channel)
        if digest not in history.entries:
            named = (
                each.commit for each in (status.current_version, status.next_version) if each and each.channel == digest
            )
            history.entries[digest] = Entry(status.channel, digest, LONG_AGO, next(named, ""), kubernetes(digest))
        history.entries[digest].note(status.environment, cluster.id, trial)


def note_environments(ledger: Ledger, membership: Membership, clusters: Iterable[Cluster]) -> None:
    """Clusters that have left count only at first, so that the operator can make a channel forget an environment."""
    known = {channel for channel, history in ledger.histories.items() if history.environments}
    former = {(each.status.channel, each.status.environment) for each in clusters if each.status.channel not in known}
    for channel, environment in {*membership.members, *former}:
        if channel:
            ledger.history(channel).environments.add(environment)


def released(ledger: Ledger, heads: Mapping[str, Head], settings: FleetSettings) -> Entry | None:
    """The version that `slipway_fleet_release` names."""
    if not (release := settings.fleet_release):
        return None

    def is_named(entry: Entry) -> bool:
        head = heads.get(entry.channel, Head())
        names = [entry.digest, entry.commit, *(proof.released_as for proof in entry.proofs.values())]
        names += [head.commit] if head.digest == entry.digest else []
        return any(name.startswith(release["version"]) for name in names)

    histories = [each for name, each in ledger.histories.items() if name and release["channel"] in ("", name)]
    found = [entry for history in histories for entry in history.entries.values() if is_named(entry)]
    if len(found) > 1:
        spelled = ", ".join(sorted(f"{each.channel}/{each.digest}:{release['environment']}" for each in found))
        raise SlipwayError(f"slipway_fleet_release names more than one version. Give one of {spelled}.")
    # A channel that cannot be read now may be the one that has it.
    if not found and not any(head.error for head in heads.values()):
        newest = ", ".join(f"{(head.commit or head.digest)[:7]} on {name}" for name, head in heads.items() if name)
        raise SlipwayError(
            f"slipway_fleet_release names {release['version']}, which is no known version. "
            f"The newest is {newest or 'none'}."
        )
    return found[0] if found else None


def note_release(entry: Entry, release: Mapping[str, str], user: str, now: datetime) -> None:
    if not entry.proof(release["environment"]).released:
        proof = entry.amended(release["environment"])
        proof.released, proof.released_as = f"{now:%Y-%m-%d %H:%M:%S} UTC by {user}", release["version"]


def needless(history: History, in_use: Collection[str]) -> list[Entry]:
    """All but the newest versions, those in use or released, and those that the oldest cluster must go through."""
    entries = history.newest_first()
    if history.channel == OPERATIONS:
        return [entry for entry in entries[KEPT_VERSIONS:] if entry.finished]
    ways: dict[tuple[str, int | None, bool], str] = {}
    minors = [minor(entry.kubernetes) or 0 for entry in entries if entry.digest in in_use]
    for entry in entries:
        for environment, proof in entry.proofs.items():
            if proof.entered and (minor(entry.kubernetes) or 0) >= min(minors, default=0):
                ways.setdefault((environment, minor(entry.kubernetes), bool(proof.complete_at)), entry.digest)
    kept = {*in_use, *ways.values()}
    return [
        entry
        for entry in entries[KEPT_VERSIONS:]
        if entry.digest not in kept and not any(proof.released for proof in entry.proofs.values())
    ]
