"""How each visit changes what is known of a cluster."""

from __future__ import annotations

import os
import shutil
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from ....module_utils.errors import SlipwayError
from ..scheduling import machines
from ..sources.records import Lifecycle, Record
from ..sources.registry import Cluster
from ..status import knowledge
from ..status.encoding import to_json
from ..status.knowledge import Health, Knowledge
from ..status.problems import without_secrets
from ..status.store import Store, replace_json
from . import providers, sighting
from .means import Means
from .sighting import Brief, Sighting, Stage

DISTURBANCES_KEPT = 5


class Memory:
    """Only while the cluster is claimed."""

    def __init__(self, means: Means, cluster: Cluster, record: Record) -> None:
        self._means, self._cluster, self._record = means, cluster, record
        self._folder = means.store.folder(cluster.id)
        # An earlier release left admin.conf, which would pass for a sign that the cluster exists.
        if cluster.status.lifecycle == Lifecycle.DECOMMISSIONED:
            forget(means.store, cluster.id)
        if not (cluster.status.has_run or cluster.status_error):
            machines.release(self._folder)
        self.known = knowledge.read(self._folder)
        # Where nothing else is known. A first run that has undone itself leaves that file too.
        if not self.known.contact_at and (means.store.output(cluster.id) / "admin.conf").exists():
            self.known = replace(self.known, founded=True)
        # The run of a pass that was killed has left this.
        self.absorb(sighting.read(self._folder))

    def note(self, **facts: Any) -> None:
        if "cause" in facts:
            facts["cause"] = without_secrets(facts["cause"], self._means.credentials.secrets)
        self.known = replace(self.known, **facts)
        replace_json(self._folder / knowledge.FILE, {"format": knowledge.FORMAT, **to_json(self.known)})

    def note_health(self, health: Health, cause: str = "", **facts: Any) -> None:
        self.note(health=health, cause=cause, checked_at=datetime.now(UTC), **facts)

    def note_disturbance(self, started: datetime) -> None:
        """A run that began then has changed a host, and has just ended."""
        kept = sorted(self.known.disturbances.items())[1 - DISTURBANCES_KEPT :]
        self.note(disturbances={**dict(kept), started.isoformat(): datetime.now(UTC).isoformat()})

    def masked(self, faults: dict[str, str]) -> dict[str, str]:
        return {name: without_secrets(text, self._means.credentials.secrets) for name, text in faults.items()}

    def brief(self, channel: str, claims: bool) -> Brief:
        exists = self._record.wanted and self._exists()
        rebuilds_on = self.known.lost_on if self.known.is_confirmed_by(self._record.rebuild) else ""
        return Brief(str(self._means.store.root), self._cluster.id, channel, exists, rebuilds_on, claims)

    def _exists(self) -> bool:
        """By either of two files, so that the loss of one, or a status from an earlier release, drops no guard."""
        try:
            provider = providers.named(self._record.provider, self._means.settings)
        except SlipwayError:  # no playbook will start
            return True
        # A provider of one's own may have succeeded without Slipway's play.
        has_built = provider is providers.BUILT_IN["slipway"] and self._cluster.status.current_version
        return provider.names_cluster and bool(self.known.founded or has_built)

    def absorb(self, seen: Sighting | None) -> None:
        if seen and seen.stage == Stage.WIPED:
            self._note_loss(seen)
        elif seen and seen.stage != Stage.TAKEN:
            self.note(**_facts(seen), **self._baseline(seen))
        (self._folder / sighting.FILE).unlink(missing_ok=True)

    def _note_loss(self, seen: Sighting) -> None:
        """The word is made only now, for these machines, and goes when a cluster is seen. So it fits no other loss."""
        word = self.known.word if self.known.lost_on == seen.members else ""
        word, at = word or f"anew-{os.urandom(3).hex()}", datetime.fromisoformat(seen.at)
        reason = (
            f"{seen.reason} Nothing was changed. Run `restore` with a backup; or, for a new and empty cluster, add "
            f"`rebuild: {word}` to its record."
        )
        gone: dict[str, Any] = {"kubernetes": (), "certificate_expiry": None, "old_faults": {}, "lost_on": seen.members}
        self.note_health(Health.UNHEALTHY, reason, wiped=reason, word=word, contact_at=at, seen_at=at, **gone)

    def _baseline(self, seen: Sighting) -> dict[str, Any]:
        """What was wrong before a version's first change is not its fault, unless an unproved one may be to blame."""
        known, status = self.known, self._cluster.status
        if not seen.touched or seen.channel == known.channel:
            return {}
        is_innocent = known.vouched or (not known.channel and not status.next_version)
        old = self.masked({name: text for name, text in seen.before.items() if is_innocent or name in known.old_faults})
        return {"channel": seen.channel, "old_faults": old, "vouched": False, "since": None}


def _facts(seen: Sighting) -> dict[str, Any]:
    at = datetime.fromisoformat(seen.at)
    facts: dict[str, Any] = {"contact_at": at} if seen.answered else {}
    if seen.kubernetes and not seen.is_dark:
        expiry = datetime.fromisoformat(seen.certificate_expiry) if seen.certificate_expiry else None
        facts.update(kubernetes=tuple(seen.kubernetes), certificate_expiry=expiry, seen_at=at)
    # Workers that are left over from a lost cluster are no sign that it is back.
    if seen.formed and not seen.is_dark:
        facts.update(founded=True, wiped="", word="")
    return facts


def published(stats: dict[str, Any] | None) -> dict[str, Any]:
    """What a provider's own playbook has told with `set_stats`. Raises ValueError."""
    stats, facts = stats or {}, dict[str, Any]()
    if version := stats.get("kubernetes_version"):
        facts["kubernetes"] = (without_secrets(str(version), limit=40).removeprefix("v"),)
    if expiry := stats.get("certificate_expiry"):
        try:
            moment = datetime.fromisoformat(str(expiry))
        except ValueError:
            raise ValueError("its certificate_expiry must be a time such as 2030-01-31T12:00:00Z") from None
        facts["certificate_expiry"] = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return {**facts, "seen_at": datetime.now(UTC)} if facts else {}


def forget(store: Store, name: str) -> Knowledge:
    """Once the cluster is gone. Its logins go too; its reports and backups stay."""
    folder = store.folder(name)
    logins = [path for pattern in ("admin*.conf", "cluster-*/admin*.conf") for path in store.output(name).glob(pattern)]
    for path in (*logins, folder / knowledge.FILE, folder / sighting.FILE):
        path.unlink(missing_ok=True)
    machines.release(folder)
    shutil.rmtree(folder / "look", ignore_errors=True)
    return Knowledge()
