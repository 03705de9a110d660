"""What was last seen at a cluster, and when. Its status says what was done to it; this says what is really there."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Any

from .encoding import from_json, to_json

FORMAT = 1
FILE = "knowledge.json"
_PUBLIC = ("health", "cause", "checked_at", "contact_at", "seen_at", "kubernetes", "certificate_expiry")


class Health(StrEnum):
    UNKNOWN = "unknown"
    HEALTHY = "healthy"
    DEGRADED = "degraded"  # only by faults from before its version
    UNHEALTHY = "unhealthy"
    UNREACHABLE = "unreachable"


@dataclass(frozen=True)
class Knowledge:
    health: Health = Health.UNKNOWN
    cause: str = ""  # why it is not healthy
    checked_at: datetime | None = None  # when `health` was found
    contact_at: datetime | None = None  # when a host last answered
    seen_at: datetime | None = None  # when the next two were read
    kubernetes: tuple[str, ...] = ()  # several in the midst of an upgrade
    certificate_expiry: datetime | None = None
    # Its hosts have been seen to carry it; why they no longer do; and the word that lets a run build it again.
    founded: bool = False
    wiped: str = ""
    word: str = ""
    lost_on: str = ""  # the machines that the word is for
    # Faults that it had before `channel`, the last channel version that was started on it: by key, in words.
    channel: str = ""
    old_faults: dict[str, str] = field(default_factory=dict)
    since: datetime | None = None  # when a run of `channel` first succeeded
    vouched: bool = False  # `channel` has been found healthy here after its soak
    unsettled: bool = False  # a run that succeeded has left drift
    # The start of each of the last runs that changed a host -> its end.
    disturbances: dict[str, str] = field(default_factory=dict)

    def is_confirmed_by(self, rebuild: str) -> bool:
        return bool(self.word) and rebuild.lower() == self.word

    def shown(self) -> dict[str, Any]:
        """For `fleet.json`."""
        public = {name: value for name, value in to_json(self).items() if name in _PUBLIC}
        return {**public, "old_faults": list(self.old_faults.values())}


# It may have been running a version that nothing vouches for.
_DAMAGED = Knowledge(channel="unknown")


def read(folder: Path) -> Knowledge:
    """`folder` is the cluster's in the status folder. The next look replaces what cannot be read."""
    try:
        stored = json.loads((folder / FILE).read_bytes())
        if stored["format"] != FORMAT:
            return _DAMAGED
        known: Knowledge = from_json(stored, Knowledge)
        for moment in (*known.disturbances, *known.disturbances.values()):
            datetime.fromisoformat(moment)
        return known
    except (FileNotFoundError, NotADirectoryError):
        return Knowledge()
    except (OSError, KeyError, TypeError, ValueError):
        return _DAMAGED
