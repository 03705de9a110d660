"""The variables of the `fleet` playbook."""

from __future__ import annotations

from dataclasses import dataclass

from .kinds import PATH, variable


@dataclass(frozen=True)
class FleetSettings:
    """For the `fleet` playbook: see [Fleet](fleet.md)."""

    fleet_dir: str = variable("", PATH, "The folder with the fleet's clusters.")
