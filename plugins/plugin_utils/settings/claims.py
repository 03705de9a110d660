"""What another installer's variable asks for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

# Since 2.27 Kubespray makes this group as it runs, so Ansible reads its group_vars for Kubespray but not for Slipway.
MADE_GROUP = "k8s_cluster"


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


@dataclass(frozen=True)
class Noticed:
    """Of other installers, in the inventory of a run."""

    claims: Sequence[Claim] = ()
    # The tools whose own variables it has.
    tools: frozenset[str] = frozenset()
    # Of the group_vars that Ansible reads only for Kubespray: Slipway's variables there that no host gets, and whether
    # they cannot be read at all.
    misplaced: frozenset[str] = frozenset()
    is_unreadable: bool = False
