"""Where a program's data is. Writing this record is the one moment at which a move takes effect.

It is plain lines and not JSON, since the unit reads it with the shell before each start.
"""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, fields

from ...data_folders import KINDS
from ..inspection import lasting
from ..reconcile.resources import UNIT_DIR
from ..system import files


@dataclass(frozen=True)
class Placement:
    folder: str
    # The mount point that it needs, unless it is on the system's own disk.
    disk: str = ""
    # During a move: the folder with a copy that is unfinished or outdated, and that no program may start on.
    other: str = ""
    other_disk: str = ""


def path_of(name: str) -> str:
    return f"{files.STATE_DIR}/{name}-data"


def recorded(name: str) -> Placement | None:
    lines = (line.partition(" ") for line in files.read_text(path_of(name)).splitlines())
    known = [each.name for each in fields(Placement)]
    values = {key: value for key, _space, value in lines if key in known and value.startswith("/")}
    return Placement(**values) if "folder" in values else None


def of(name: str) -> Placement:
    """Without a record, the data is where Slipway's unit looks for it."""
    if found := recorded(name):
        return found
    unit, kind = files.read_text(f"{UNIT_DIR}/{name}.service"), KINDS[name]
    named = lasting.flag_in(unit, kind.flag) if unit.startswith("# Managed by Slipway") else ""
    return Placement(os.path.normpath(os.path.join("/", named or kind.default)))


def save(name: str, placement: Placement) -> None:
    files.write(path_of(name), "".join(f"{key} {value}\n" for key, value in asdict(placement).items() if value), 0o600)


def forget(name: str) -> None:
    files.remove(path_of(name))
