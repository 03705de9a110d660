"""What all runs of a pass share."""

from __future__ import annotations

from dataclasses import dataclass

from ..settings.fleet import FleetSettings
from .credentials import Credentials
from .snapshots import Snapshots
from .stopping import Stop
from .store import Store


@dataclass(frozen=True)
class Means:
    settings: FleetSettings
    store: Store
    snapshots: Snapshots
    credentials: Credentials
    stop: Stop
