"""A cluster's record: what its owner wants. Nothing ever writes to it."""

from __future__ import annotations

import dataclasses
import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Any

from ....module_utils.components.pieces import checks
from ....module_utils.errors import SlipwayError
from ...settings import values
from . import documents, windows
from .windows import Window

FILES = ("cluster.yml", "cluster.yaml")
_NESTED = ("window", "labels")
# To YAML, `channel: #2` is empty. Taken for unset, each of these would drop a protection or the cluster's addons.
_NEVER_BLANK = ("account", "provider", "channel", "window")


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
    rebuild: str = ""  # the word with which the operator lets a wiped site be founded anew
    window: Window | None = None  # none: at any time
    labels: dict[str, str] = dataclasses.field(default_factory=dict, hash=False)  # in lower case

    @property
    def wanted(self) -> bool:
        return self.lifecycle in (Lifecycle.REQUESTED, Lifecycle.READY)

    def versioned(self) -> list[str]:
        """What a run depends on. With the lifecycle in it, marking a new cluster `ready` would build it again."""
        return [self.id, self.account, self.environment, self.provider, self.channel]


KEYS = tuple(field.name for field in dataclasses.fields(Record))


def read(path: Path) -> Record:
    texts = documents.read_texts(path, lambda spelled: _key(spelled) in _NESTED)
    try:
        return _record(path.parent.name, _given(texts))
    except ValueError as error:
        raise SlipwayError(f"{path.name}: {error}.") from None


def _key(spelled: str) -> str:
    return re.sub(r"[-\s]", "_", spelled.strip().lower())


def _given(texts: dict[str, Any]) -> dict[str, Any]:
    given = {}
    for spelled, value in texts.items():
        key = _key(spelled)
        if key not in KEYS:
            nearest = difflib.get_close_matches(key, KEYS, 1, 0)[0]
            raise ValueError(f"{spelled!r} is not a key of a record; the nearest is {nearest}")
        if key in given:
            raise ValueError(f"{key} is given twice")
        given[key] = " ".join(value.split()) if isinstance(value, str) else value
        if given[key] in (None, "") and key in _NEVER_BLANK:
            raise ValueError(f"{key} has no value. Give it one, in quotes if it starts with '#', or remove the line")
    # A file that was cut short must not pass for a request with all the defaults.
    if not given.get("lifecycle"):
        raise ValueError(f"lifecycle is missing; it must be one of {', '.join(Lifecycle)}")
    return {key: value for key, value in given.items() if value not in (None, "") or key == "update_block"}


def _record(folder: str, given: dict[str, Any]) -> Record:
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
        rebuild=given.get("rebuild", ""),
        window=_parsed("window", given, windows.parse),
        labels=_parsed("labels", given, _labels) or {},
    )


def _parsed(key: str, given: dict[str, Any], parse: Callable[[Any], Any]) -> Any:
    try:
        return parse(given[key]) if key in given else None
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


def _labels(given: Any) -> dict[str, str]:
    """A map, or `name=value` in a list or a line. They are selected by such pairs, so they hold no separator."""
    if isinstance(given, dict):
        pairs = list(given.items())
    else:
        words = re.findall(r"[^,\s]+", re.sub(r" ?= ?", "=", given)) if isinstance(given, str) else given
        values.expect(all(isinstance(word, str) and "=" in word for word in words), "a map, such as {region: north}")
        pairs = [word.split("=", 1) for word in words]
    labels: dict[str, str] = {}
    for name, value in pairs:
        values.expect(isinstance(value, str) and value.strip(), f"a map with a text for each name; {name!r} has none")
        for text in (name, value):
            values.expect(
                re.fullmatch(r"[\w./-]+", text.strip()), f"letters, digits, '-', '_', '.' and '/', not {text!r}"
            )
        values.expect(name.strip().lower() not in labels, f"a map that has {name} once")
        labels[name.strip().lower()] = value.strip().lower()
    return labels


def _day(key: str, given: dict[str, str]) -> date | None:
    try:
        return date.fromisoformat(given[key]) if key in given else None
    except ValueError:
        raise ValueError(f"{key} is {given[key]!r}, but it must be a day, written YYYY-MM-DD") from None


def _block(text: str | None) -> str:
    if not text:
        return "update_block has no value, which blocks (put a reason that starts with '#' in quotes)"
    try:
        return "update_block is set" if values.boolean(text) else ""
    except ValueError:
        return text
