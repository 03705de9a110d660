"""What a unit does before each start, for the folder with its data and for the user that it runs as."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from ... import flags
from ...data_folders import KINDS, unmet
from ...host.reconcile.resources import Unit
from ...host.records import placement
from . import checks

# With the plus, systemd runs it as root and outside the unit's sandbox.
ROOT_SHELL = ("+/bin/sh", "-ec")
# Unlike a dependency on the mount, this needs no line in fstab, and is tried again until the disk is there.
GUARD = (
    '[ ! -f "$0" ] || while read -r key value; do case $key in '
    'folder) [ "$value" = "$1" ] || { echo "The data is in $value: a move is unfinished."; exit 1; };; '
    'disk) mountpoint -q "$value" || { echo "$value is not mounted."; exit 1; };; esac; done < "$0"'
)
# At each start, since root writes there too: a restore, a move, and the program itself before it had a user.
OWN = 'mkdir -p "$1"; chown "$0:" "$1"; chmod 700 "$1"; [ ! -e "$1/member" ] || chown -hR "$0:" "$1/member"'
# LoadCredential= would need systemd 247, which RHEL 8 and Ubuntu 20.04 lack.
COPY = 'to=$1; shift; for file; do install -D -m 400 -o "$0" -- "$file" "$to$file"; done'
OPEN_LOGS = (
    'for file; do [ -e "$file" ] || [ -L "$file" ] || install -m 600 /dev/null "$file"; chown -h "$0" "$file"; done'
)
STREAMS = ("default", "stderr", "stdout", "systemd/journal")


def require_folder(name: str, folder: str) -> None:
    if folder and (wish := unmet(name, folder)):
        checks.require(False, "data_dir", folder, wish)


def guarded(unit: Unit, folder: str) -> Unit:
    """It starts only on the folder that has the data, and only while that folder's disk is mounted."""
    if not folder:
        return unit
    guard = [*ROOT_SHELL, GUARD, placement.path_of(unit.name), folder]
    folders = [folder, *map(str, PurePosixPath(folder).parents)][:-1]
    return replace(unit, after=(*unit.after, *map(_mount_unit, folders)), before_start=(guard, *unit.before_start))


def _mount_unit(folder: str) -> str:
    """As `systemd-escape --path` names it."""
    escaped = re.sub(r"^\.|[^\w./]", lambda found: f"\\x{ord(found.group()):02x}", folder[1:])
    return f"{escaped.replace('/', '-')}.mount"


def as_user(unit: Unit, folder: str, defaults: Mapping[str, Any], extra: Mapping[str, Any]) -> Unit:
    """`unit` has no flags yet. The files that they name stay root's, and it reads copies that last while it runs."""
    runtime_directory, given = f"slipway-{unit.name}", {**defaults, **flags.given(unit.name, extra)}
    copies, user = f"/run/{runtime_directory}", KINDS[unit.name].user
    read = sorted({each.path for each in flags.named(unit.name, given)})
    outputs = (each.strip() for each in flags.spelled(given.get("log-outputs") or "").split(","))
    logs = [
        os.path.join("/", each) for each in outputs if each and each not in STREAMS and not each.startswith("/dev/")
    ]
    return replace(
        unit,
        commands=[[*unit.commands[0], *flags.words(unit.name, {}, flags.below(unit.name, given, copies))]],
        settings={
            **unit.settings,
            "User": user,
            "RuntimeDirectory": runtime_directory,
            "RuntimeDirectoryMode": "0700",
        },
        before_start=(
            *unit.before_start,
            [*ROOT_SHELL, OWN, user, folder],
            [*ROOT_SHELL, COPY, user, copies, *read],
            *([[*ROOT_SHELL, OPEN_LOGS, user, *logs]] if logs else []),
        ),
    )
