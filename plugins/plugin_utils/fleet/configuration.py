"""From the raw `slipway_fleet_` variables to settings with absolute folders, or to all that is wrong with them."""

from __future__ import annotations

import dataclasses
import difflib
import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ...module_utils.errors import SlipwayError
from ..run.controller_process import is_awx_job
from ..settings import values
from ..settings.fleet import FleetSettings
from ..settings.inventory import FLEET_FIELDS, parse_variable
from .running import providers

PREFIX = "slipway_fleet_"
# Taken for unset, each would reach clusters that it is there to spare.
_NEVER_BLANK = tuple(PREFIX + name for name in ("environments", "exclude_accounts", "only", "operation"))


def read(variables: Mapping[str, Any], locate: Callable[[str], Path]) -> FleetSettings:
    parsed, problems = {}, []
    for name, value in variables.items():
        if name not in FLEET_FIELDS:
            nearest = difflib.get_close_matches(name, FLEET_FIELDS, 1, 0)[0]
            problems.append(f"{name} is not a Slipway variable. The nearest is {nearest}.")
            continue
        try:
            parsed[FLEET_FIELDS[name].name] = parse_variable(name, value)
        except ValueError as error:
            problems.append(f"{name} is not valid: {error}.")
    problems += [
        f"slipway_{name} is empty. Name some; or, for all, leave the variable out."
        for name in ("fleet_accounts", "fleet_enabled_providers")
        if parsed.get(name) == []
    ]
    problems += [
        f"{name} has no value. Give it one, or leave the variable out."
        for name in _NEVER_BLANK
        if name in variables and values.is_unset(variables[name])
    ]
    settings = FleetSettings(**parsed)
    known = providers.known(settings)
    problems += [
        f"slipway_fleet_enabled_providers has {name}, but the providers are {', '.join(known)}."
        for name in settings.fleet_enabled_providers
        if name not in known
    ]
    if settings.fleet_operation and not settings.fleet_only:
        problems.append("slipway_fleet_operation needs slipway_fleet_only: give ids, label=value pairs, or all.")
    if (release := settings.fleet_release) and release["environment"] not in settings.fleet_environments:
        problems.append(
            f"slipway_fleet_release names the environment {release['environment']}, but slipway_fleet_environments "
            f"has {', '.join(settings.fleet_environments) or 'none'}."
        )
    if settings.fleet_dir:
        settings = _located(settings, locate, problems)
    else:
        problems.append("slipway_fleet_dir is not set. Give the folder that holds a folder for each cluster.")
    if problems:
        raise SlipwayError("\n- ".join(["The fleet cannot be reconciled:", *problems]))
    return settings


def _located(settings: FleetSettings, locate: Callable[[str], Path], problems: list[str]) -> FleetSettings:
    fleet = locate(settings.fleet_dir)
    status = locate(settings.fleet_status_dir or _default_status_dir(fleet))
    if not fleet.is_dir():
        problems.append(f"slipway_fleet_dir is {fleet}, which is not a folder.")
    if status.resolve().is_relative_to(fleet.resolve()):
        problems.append(f"slipway_fleet_status_dir is {status}, but it must be outside slipway_fleet_dir.")
    if not settings.fleet_status_dir and is_awx_job():
        problems.append("slipway_fleet_status_dir is not set, and an AWX job's files do not last. Give a mounted one.")
    return dataclasses.replace(settings, fleet_dir=str(fleet), fleet_status_dir=str(status))


def _default_status_dir(fleet: Path) -> str:
    """Two fleets may well both have a cluster named `test`."""
    return f"~/.slipway/fleets/{fleet.name}-{hashlib.sha256(bytes(fleet)).hexdigest()[:8]}"
