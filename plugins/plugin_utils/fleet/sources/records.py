"""A cluster's record: what its owner wants. Nothing ever writes to it."""

from __future__ import annotations

import dataclasses
import difflib
import re
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from pathlib import Path

from ....module_utils.components.pieces import checks
from ....module_utils.errors import SlipwayError
from ...settings import values
from . import documents

FILES = ("cluster.yml", "cluster.yaml")


class Lifecycle(StrEnum):
    REQUESTED = "requested"
    READY = "ready"
    DECOMMISSION_REQUESTED = "decommission-requested"
    DECOMMISSIONED = "decommissioned"


@dataclass(frozen=True)
class Record:
    id: str
    alias: str = ""
    account: str = ""
    environment: str = ""
    provider: str = "slipway"
    channel: str = ""
    lifecycle: Lifecycle = Lifecycle.REQUESTED
    update_block: str = ""  # why; empty if the cluster is not blocked
    # A day and not a switch, or it would be the next old request that fires again.
    decommission_unrecorded_until: date | None = None

    @property
    def wanted(self) -> bool:
        return self.lifecycle in (Lifecycle.REQUESTED, Lifecycle.READY)

    def versioned(self) -> list[str]:
        """What a run depends on. With the lifecycle in it, marking a new cluster `ready` would build it again."""
        return [self.id, self.account, self.environment, self.provider, self.channel]


KEYS = tuple(field.name for field in dataclasses.fields(Record))


def read(path: Path) -> Record:
    texts = documents.read_texts(path)
    try:
        return _record(path.parent.name, _given(texts))
    except ValueError as error:
        raise SlipwayError(f"{path.name}: {error}.") from None


def _given(texts: dict[str, str]) -> dict[str, str]:
    given = {}
    for spelled, text in texts.items():
        key = re.sub(r"[-\s]", "_", spelled.strip().lower())
        if key not in KEYS:
            nearest = difflib.get_close_matches(key, KEYS, 1, 0)[0]
            raise ValueError(f"{spelled!r} is not a key of a record; the nearest is {nearest}")
        if key in given:
            raise ValueError(f"{key} is given twice")
        given[key] = " ".join(text.split())
    # A file that was cut short must not pass for a request with all the defaults.
    if not given.get("lifecycle"):
        raise ValueError(f"lifecycle is missing; it must be one of {', '.join(Lifecycle)}")
    return {key: text for key, text in given.items() if text}


def _record(folder: str, given: dict[str, str]) -> Record:
    if folder != folder.lower() or not checks.is_dns_name(folder):
        raise ValueError("the folder's name is the cluster's id, so it must be lower-case letters, digits, '-' and '.'")
    if given.get("id", folder).lower() != folder:
        raise ValueError(f"id is {given['id']!r}, but it must be the folder's name, {folder}")
    lifecycle = re.sub(r"[_ ]", "-", given["lifecycle"].lower())
    if lifecycle not in tuple(Lifecycle):
        raise ValueError(f"lifecycle is {given['lifecycle']!r}, but it must be one of {', '.join(Lifecycle)}")
    return Record(
        id=folder,
        alias=given.get("alias", ""),
        account=given.get("account", ""),
        environment=given.get("environment", "").lower(),
        provider=given.get("provider", Record.provider),
        channel=given.get("channel", ""),
        lifecycle=Lifecycle(lifecycle),
        update_block=_block(given.get("update_block", "false")),
        decommission_unrecorded_until=_day("decommission_unrecorded_until", given),
    )


def _day(key: str, given: dict[str, str]) -> date | None:
    try:
        return date.fromisoformat(given[key]) if key in given else None
    except ValueError:
        raise ValueError(f"{key} is {given[key]!r}, but it must be a day, written YYYY-MM-DD") from None


def _block(text: str) -> str:
    try:
        return "update_block is set" if values.boolean(text) else ""
    except ValueError:
        return text
