"""The text of a component's systemd unit."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from typing import Any

from ...errors import SlipwayError
from .resources import Component, File, Unit, digest_of

RUN_DIR = "/run/slipway"
# Leaves the digests of what the unit is about to load; a missing file is the program's to report.
RECORD_START = 'mkdir -p -m 700 /run/slipway; { echo "$1  definition"; shift; sha256sum -- "$@"; } > "$0"; true'
# The same for a unit with a program of Slipway's. `start_record` leaves its digest, which holds while its stamp does.
RECORD_PROGRAM_START = (
    'stamp=; [ -f "$0.program" ] && read -r stamp digest program < "$0.program" || mkdir -p -m 700 /run/slipway; '
    '{ echo "$1  definition"; shift; for path; do shift; '
    '[ -n "$stamp" ] && [ "$path" = "$program" ] && [ "$(stat -Lc %d:%i:%s:%.9Y:%.9Z -- "$path")" = "$stamp" ] '
    '&& echo "$digest  $path" || set -- "$@" "$path"; done; sha256sum -- "$@"; } > "$0"; true'
)
SERVICE = {"Type": "simple", "Restart": "always", "RestartSec": "2", "LimitNOFILE": "1048576"}
ONESHOT = {"RemainAfterExit": "yes"}
# The units that the CIS benchmark wants only root to read.
PRIVATE = frozenset({"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"})


def start_record_path(unit_name: str) -> str:
    return f"{RUN_DIR}/{unit_name}.started"


# The plan quotes the same words for every host.
@functools.lru_cache(maxsize=1024)
def quote(argument: str) -> str:
    """One word of an Exec line that systemd neither splits nor expands."""
    if "\0" in argument:
        raise SlipwayError(f"The argument {argument.partition('=')[0]!r} holds a NUL, which no program can receive.")
    literal = argument.replace("%", "%%").replace("$", "$$")
    if re.fullmatch(r"[\w@%$+=:,./\[\]-]+", literal, re.ASCII):
        return literal
    escaped = literal.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + re.sub(r"[\x00-\x1f\x7f]", lambda match: f"\\x{ord(match.group()):02x}", escaped) + '"'


@functools.lru_cache(maxsize=64)
def definition_digest(unit: Unit) -> str:
    """Stands in the unit itself, since systemd may start an older definition than the one on disk."""
    return digest_of(_text(unit, []))


@functools.lru_cache(maxsize=64)
def all_files(component: Component) -> tuple[File, ...]:
    """The component's text files, its unit's among them."""
    return _files(component, RECORD_PROGRAM_START if component.program else RECORD_START)


def files_on_host(component: Component, owned: Mapping[str, Mapping[str, Any]]) -> tuple[File, ...]:
    """`owned` is from its ledger entry. A unit that hashes its program stays so until it must restart anyway."""
    wanted = all_files(component)
    record = owned.get(component.unit.path) if component.unit and component.program else None
    if record is None or record["digest"] == wanted[-1].digest:
        return wanted
    hashing = _files(component, RECORD_START)
    return hashing if record["digest"] == hashing[-1].digest else wanted


def _files(component: Component, script: str) -> tuple[File, ...]:
    unit = component.unit
    if unit is None:
        return component.files
    record = ["/bin/sh", "-c", script, start_record_path(unit.name), definition_digest(unit)]
    recorder = "ExecStartPre=+" + _command([*record, unit.path, *component.watched])
    return (*component.files, File(unit.path, _text(unit, [recorder]), 0o600 if unit.name in PRIVATE else 0o644))


def _command(words: list[str]) -> str:
    return " \\\n  ".join(map(quote, words))


def _text(unit: Unit, before_start: list[str]) -> str:
    settings = {**(ONESHOT if unit.oneshot else SERVICE), **unit.settings}
    more = f" ${unit.more_arguments}" if unit.more_arguments else ""
    lines = [
        "# Managed by Slipway; the next run undoes edits.",
        "[Unit]",
        f"Description={unit.description}",
        "Wants=network-online.target",
        "After=" + " ".join(["network-online.target", *unit.after]),
        *(f"Before={name}" for name in unit.before),
        *(f"{relation}={unit.guard}.service" for relation in ("Wants", "After", "PartOf") if unit.guard),
        "StartLimitIntervalSec=0",
        "",
        "[Service]",
        *(f"{name}={value}" for name, value in settings.items()),
        *(f"EnvironmentFile={path}" for path in unit.environment_files),
        *before_start,
        # Unlike Requires=, this is tried again if the guard's first start fails.
        *([f"ExecStartPre=+systemctl is-active --quiet {unit.guard}.service"] if unit.guard else []),
        *(f"ExecStartPre={_command(command)}" for command in unit.before_start),
        *(f"ExecStart={_command(command)}{more}" for command in unit.commands),
        *(f"ExecStopPost={_command(command)}" for command in unit.after_stop),
        "",
        "[Install]",
        "WantedBy=multi-user.target",
    ]
    return "\n".join(lines) + "\n"
