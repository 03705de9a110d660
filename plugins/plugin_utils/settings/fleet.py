"""The variables of the `fleet` playbook."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from . import values
from .kinds import DURATION, LINES, MAP, PATH, variable
from .values import Kind


def _names(value: Any) -> list[str]:
    """An account is often a number, and one alone is no list."""
    return values.list_of(values.text, LINES)([value] if isinstance(value, int) else value)


def _order(value: Any) -> list[str]:
    names = [name.lower() for name in _names(value)]
    values.expect(len(set(names)) == len(names), "a list that names each environment once")
    return names


NAMES = Kind("list", _names)


@dataclass(frozen=True)
class FleetSettings:
    """For the `fleet` playbook: see [Fleet](fleet.md)."""

    fleet_dir: str = variable("", PATH, "The folder with the fleet's clusters. It is never written to.")
    fleet_status_dir: str = variable(
        "", PATH, "A lasting folder for status, locks and reports. Unset: one under `~/.slipway/fleets`."
    )
    # The entries of these two are parsed when a cluster names them, so that a bad one stops no other cluster.
    fleet_channels: dict[str, Any] = variable({}, MAP, "By name, each `{git, revision, path}` or `{folder}`.")
    fleet_providers: dict[str, Any] = variable({}, MAP, "Your own, by name, each `{provision, decommission}`.")
    fleet_enabled_providers: list[str] = variable([], NAMES, "Clusters of other providers are skipped. Unset: all.")
    fleet_accounts: list[str] = variable([], NAMES, "Only clusters of these accounts; `*` and `?` match. Unset: all.")
    fleet_exclude_accounts: list[str] = variable([], NAMES, "Never those of these, even if included.")
    fleet_environments: list[str] = variable(
        [], Kind("list", _order), "The order in which environments get a channel's version. Unset: all at once."
    )
    fleet_concurrency: int = variable(4, values.whole(1, 200), "Clusters that are worked on at once.")
    fleet_deadline: float = variable(7200.0, DURATION, "Time for each cluster's run.")
    fleet_resync: float = variable(86400.0, DURATION, "Time after which an up-to-date cluster is run again.")
    fleet_backoff: float = variable(300.0, DURATION, "Wait after a failure. It doubles with each, up to 6 hours.")
    fleet_interval: float | None = variable(None, DURATION, "Wait this long and pass again. Unset: one pass.")
    fleet_format: str = variable("table", values.choice("table", "json"), "How the fleet's status is printed.")
