"""What another installer's variable asks for."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Claim:
    host: str
    tool: str
    names: tuple[str, ...]  # the tool's variables
    setting: str  # Slipway's, without its prefix
    # As Slipway's variable would be parsed. None if Slipway cannot do it, and also if it `is_unknown`.
    wanted: Any = field(default=None, repr=False)
    # For messages. Empty if it may be a secret.
    shown: str = ""
    is_unknown: bool = False
