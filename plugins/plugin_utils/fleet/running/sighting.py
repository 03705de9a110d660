"""What a pass and Slipway's play inside one of its runs tell each other, by two files in the cluster's folder."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from ..status.store import replace_json

# The brief's path. Any playbook that imports one of Slipway's, or uses its roles, is guarded by it.
VARIABLE = "SLIPWAY_FLEET_BRIEF"
FILE = "sighting.json"


@dataclass(frozen=True)
class Brief:
    status_dir: str
    cluster: str
    channel: str
    # The cluster has been built, so hosts that do not carry it have lost it.
    # And the `members` on which it may be built again.
    exists: bool = False
    rebuilds_on: str = ""
    # The inventory is the one that the cluster holds its hosts by.
    claims: bool = True


class Stage(StrEnum):
    """How far the play came."""

    TAKEN = "taken"
    WIPED = "wiped"
    SURVEYED = "surveyed"
    # It was refused, only because hosts do not answer.
    WAITING = "waiting"
    PLANNED = "planned"
    # All that was planned is done, and only hosts that did not answer are still owed something.
    OWING = "owing"


@dataclass(frozen=True)
class Sighting:
    at: str
    channel: str
    stage: str = Stage.SURVEYED
    reason: str = ""  # for TAKEN and WIPED
    formed: bool = False
    touched: bool = False  # a plan has been begun that may change hosts
    builds: bool = False  # and one that puts the cluster on some
    answered: list[str] = field(default_factory=list)
    silent: dict[str, str] = field(default_factory=dict)  # with the reason
    silent_nodes: list[str] = field(default_factory=list)
    lacks_members: bool = False  # one of those is a control-plane, etcd or balancer host
    is_dark: bool = False  # all of the control plane is among them, or all hosts
    owes_silent: bool = False  # the plan cannot do all that is asked, only because of those
    has_other_trouble: bool = False  # a survey has failed, or a host has fallen silent since the run changed it
    members: str = ""  # a digest of the marks of the control-plane and etcd machines
    edge: list[str] = field(default_factory=list)
    machines: dict[str, str] = field(default_factory=dict)  # a mark -> its host
    kubernetes: list[str] = field(default_factory=list)
    certificate_expiry: str = ""
    # The id of each fault from before the run's first change -> its text.
    before: dict[str, str] = field(default_factory=dict)
    # The `faults` and `workloads` of `status`, if that is what ran.
    status: dict[str, Any] | None = None


def read(folder: Path) -> Sighting | None:
    try:
        return Sighting(**json.loads((folder / FILE).read_bytes()))
    except (OSError, TypeError, ValueError):
        return None


def write(folder: Path, sighting: Sighting) -> None:
    """Not in the work folder: it must outlast a pass that is killed."""
    replace_json(folder / FILE, asdict(sighting))
