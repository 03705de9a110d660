"""Which clusters each environment has on each channel. No I/O."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from ...settings.fleet import FleetSettings
from ..sources.registry import Cluster
from ..status.evidence import History

Place = tuple[str, str]  # a channel and an environment


@dataclass
class Membership:
    members: dict[Place, dict[str, Cluster]] = field(default_factory=lambda: defaultdict(dict))
    # By as much of their place as is known, the rest being "": new clusters whose record is mistyped.
    strays: dict[Place, str] = field(default_factory=dict)

    def of(self, channel: str, environment: str) -> Mapping[str, Cluster]:
        return self.members.get((channel, environment), {})

    def stray(self, channel: str, environment: str) -> str:
        """A cluster that may be meant for that place."""
        places = (channel, ""), ("", environment), ("", "")
        return next((self.strays[place] for place in places if place in self.strays), "")


def of_fleet(clusters: Iterable[Cluster], settings: FleetSettings, histories: Collection[History]) -> Membership:
    """Blocked clusters and those outside the pass's filters count too: no filter may be a way around a test."""
    found, order, lost = Membership(), settings.fleet_environments, {}
    known = {(history.channel, environment) for history in histories for environment in history.environments}
    for cluster in clusters:
        record, status = cluster.record, cluster.status
        if record and not (record.wanted and record.channel):
            continue
        channel = record.channel if record and record.channel in settings.fleet_channels else ""
        environment = record.environment if record and record.environment in order else ""
        if record and channel and (environment or not order or (channel, record.environment) in known):
            found.members[channel, record.environment][cluster.id] = cluster
        # A test cluster's record that is mistyped or lost must not open the way to production.
        elif (status.current_version or status.next_version) and not status.decommissioning:
            found.members[status.channel, status.environment][cluster.id] = cluster
        elif cluster.status_error:
            lost[cluster.id] = cluster, (channel, environment)
        elif (record or cluster.error) and not status.lifecycle:
            found.strays[channel, environment] = cluster.id
    last = _last_places(histories, lost) if lost else {}
    for name, (cluster, partly) in lost.items():
        if name in last:
            found.members[last[name]][name] = cluster
        else:
            found.strays[partly] = name
    return found


def _last_places(histories: Iterable[History], names: Mapping[str, object]) -> dict[str, Place]:
    tried = (
        (trial.at, name, (history.channel, environment))
        for history in histories
        for entry in history.entries.values()
        for environment, proof in entry.proofs.items()
        for name, trial in proof.trials.items()
        if history.channel and name in names
    )
    return {name: place for _at, name, place in sorted(tried)}
