"""The gates of a staged rollout: whether a version may enter an environment, and start on a cluster there. No I/O."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from ...settings.fleet import FleetSettings
from ..status.evidence import OPERATIONS, Entry, History, Kind
from .membership import Membership
from .standing import Standing, some

_Key = tuple[str, str, str]


@dataclass(frozen=True)
class Stage:
    """Where a channel's newest version, or an operation, stands in one environment."""

    channel: str
    environment: str
    version: str
    commit: str
    admitted: bool
    complete: bool
    clusters: int
    passed: int
    needed: int
    failures: int
    budget: int
    released: str  # when and by whom, if it was
    reason: str


class Rollout:
    """For one round of decisions."""

    def __init__(self, settings: FleetSettings, membership: Membership, histories: Mapping[str, History]) -> None:
        self._settings = settings
        self._membership = membership
        self._histories = histories
        self._standings: dict[_Key, Standing] = {}
        self._closed: dict[_Key, str] = {}
        self._first: dict[_Key, str] = {}

    def standing(self, entry: Entry, environment: str) -> Standing:
        key = entry.channel, entry.digest, environment
        if key not in self._standings:
            members = self._membership.of(entry.channel, environment)
            self._standings[key] = Standing(entry, environment, members, self._settings)
        return self._standings[key]

    def why_closed(self, entry: Entry, environment: str) -> str:
        """Why the version may not enter the environment."""
        key = entry.channel, entry.digest, environment
        if key not in self._closed:
            own, order = self.standing(entry, environment), self._settings.fleet_environments
            earlier = order[: order.index(environment)] if environment in order else order
            lacking = (self._lacks(entry, each) for each in earlier)
            reasons = itertools.chain([self._unlisted(entry)], lacking)
            self._closed[key] = "" if own.proof.released or own.entered else next(filter(None, reasons), "")
        return self._closed[key]

    def why_not(self, entry: Entry, environment: str, cluster: str, kind: Kind) -> str:
        """Why the version may not start on the cluster. One that has it, or has begun it, may always go on."""
        own, trial = self.standing(entry, environment), entry.trial(environment, cluster)
        if (closed := self.why_closed(entry, environment)) or (trial and not trial.is_outdated_by(kind)):
            return closed
        if kind is Kind.FIRST:
            return "" if own.proof.complete_at else own.stopped
        if own.stopped or own.has_canary:
            return own.stopped
        first = self._first.get((entry.channel, entry.digest, environment))
        return own.awaits_canary or (f"it goes to {first} first, and must stay healthy there" if first else "")

    def reserve(self, entry: Entry, environment: str, cluster: str, kind: Kind) -> None:
        """The cluster is queued for the version."""
        if kind is not Kind.FIRST:
            self._first.setdefault((entry.channel, entry.digest, environment), cluster)

    def seal(self, entry: Entry, now: datetime) -> None:
        """Records the environments in which the evidence has just become complete."""
        for environment, proof in entry.proofs.items():
            if not proof.complete_at and proof.trials and not self.standing(entry, environment).unproven:
                entry.amended(environment).complete_at = now

    def stages(self, entry: Entry) -> list[Stage]:
        present = sorted(place[1] for place in self._membership.members if place[0] == entry.channel)
        listed = [each for each in self._settings.fleet_environments if self._counts(entry, each)]
        return [self._stage(entry, environment) for environment in dict.fromkeys([*listed, *present])]

    def _stage(self, entry: Entry, environment: str) -> Stage:
        own, closed = self.standing(entry, environment), self.why_closed(entry, environment)
        return Stage(
            channel=entry.channel,
            environment=environment,
            version=self._settings.fleet_operation if entry.channel == OPERATIONS else entry.digest,
            commit=entry.commit,
            admitted=not closed,
            complete=not own.unproven,
            clusters=len(own.members),
            passed=len(own.passed & own.members.keys()),
            needed=own.needed,
            failures=len(own.failed),
            budget=own.budget,
            released=own.proof.released,
            reason=closed or own.unproven,
        )

    def _counts(self, entry: Entry, environment: str) -> bool:
        had = environment in self._histories[entry.channel].environments
        return bool(had or self._membership.of(entry.channel, environment) or entry.proof(environment).trials)

    def _unlisted(self, entry: Entry) -> str:
        """A typo in the list must not pass for taking an environment off it."""
        order = self._settings.fleet_environments
        for (channel, environment), members in self._membership.members.items():
            if order and channel == entry.channel and environment not in order:
                staged = [each.id for each in members.values() if (each.record or each.status).channel]
                if staged:
                    return f"slipway_fleet_environments lacks {environment!r}, the environment of {some(staged)}"
        return ""

    def _lacks(self, entry: Entry, environment: str) -> str:
        if self._counts(entry, environment):
            return self.standing(entry, environment).unproven
        if stray := self._membership.stray(entry.channel, environment):
            return f"it must first run in {environment}, if that is where {stray} belongs, whose record is broken"
        # Giving the channel another name must not release what has failed.
        same = (each.entries[entry.digest] for each in self._histories.values() if entry.digest in each.entries)
        return next(filter(None, (self.standing(each, environment).halted for each in same)), "")
