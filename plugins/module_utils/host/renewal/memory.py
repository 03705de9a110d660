"""What the service that renews certificates remembers: how it has fared, and what it has begun."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from ..records import shapes, state
from ..system import files

PATH = f"{files.STATE_DIR}/renewal.json"
SHAPE = shapes.Fields(
    {"renewed": shapes.NUMBER, "failure": str, "begun": {str: shapes.Fields({"old": str, "new": str})}},
    {"broken": shapes.NAMES},
    closed=True,
)


@dataclass
class Memory:
    renewed: float = 0
    failure: str = ""
    # Path -> its `old` and `new` certificate, from before it is replaced until its program has the new one.
    begun: dict[str, dict[str, str]] = field(default_factory=dict)
    # Members that a restart has left unhealthy. While there is one, the host keeps its turn, and so no other begins.
    broken: list[str] = field(default_factory=list)

    def outcome(self) -> dict[str, Any]:
        return {"renewed": self.renewed, "failure": self.failure}

    def save(self) -> None:
        if self != load():
            state.save(PATH, dataclasses.asdict(self))


def load() -> Memory:
    return Memory(**(state.load(PATH, SHAPE) or {}))
