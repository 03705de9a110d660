"""What all runs of a pass share."""

from __future__ import annotations

from dataclasses import dataclass

from ...settings.fleet import FleetSettings
from ..scheduling.stopping import Stop
from ..sources.snapshots import Snapshots
from ..status.store import Store
from .credentials import Credentials


@dataclass(frozen=True)
class Means:
    settings: FleetSettings
    store: Store
    snapshots: Snapshots
    credentials: Credentials
    stop: Stop
