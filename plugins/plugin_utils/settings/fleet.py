"""The variables of the `fleet` playbook."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from . import values
from .kinds import DURATION, LINES, MAP, PATH, variable
from .values import Kind


def _names(value: Any) -> list[str]:
    """An account is often a number, and one alone is no list."""
    return values.list_of(values.text, LINES)([value] if isinstance(value, int) else value)


def _order(value: Any) -> list[str]:
    names = [name.lower() for name in _names(value)]
    values.expect(len(set(names)) == len(names), "a list that names each environment once")
    return names


def _wait(value: Any) -> float:
    return 0.0 if re.fullmatch(r"0+(\.0+)? *(ms|s|m|h|d)?", str(value).strip().lower()) else values.duration(value)


def _share(value: Any) -> str:
    found = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) *%", str(value).strip())
    values.expect(found and Fraction(found[1]) <= 100, "a share from 0% to 100%, with its percent sign")
    return f"{found[1]}%" if found else ""


def _count_or_share(value: Any) -> str:
    try:
        return _share(value) if "%" in str(value) else str(values.whole(1, 10**9).parse(value))
    except ValueError:
        raise ValueError("it must be a count of at least 1, or a share such as 5%") from None


def portion(amount: str, clusters: int) -> int:
    """A count, or a share of `clusters` that is rounded down. At least one."""
    return max(1, Fraction(amount[:-1]) * clusters // 100 if amount.endswith("%") else int(amount))


def _release(value: Any) -> dict[str, str]:
    form = "VERSION:ENVIRONMENT, or a map of version, environment and perhaps channel"
    if isinstance(value, str) and not value.lstrip().startswith("{"):
        found = re.fullmatch(r"(?:(?P<channel>\S+)/)?(?P<version>[\w#]+) *[:@, ] *(?P<environment>.+)", value.strip())
        value = found and found.groupdict()
    values.expect(isinstance(value, (str, Mapping)), form)
    given = values.entry(value, ("version", "environment", "channel"))
    values.expect({"version", "environment"} <= set(given), form)
    values.expect(isinstance(given["version"], str), "written with its version in quotes")
    # The table shows the cluster's own digest after a '#'.
    version = given["version"].strip().lower().partition("#")[0]
    values.expect(re.fullmatch(r"[0-9a-f]{7,}", version), "given at least 7 characters of a commit or a digest")
    return {
        "channel": values.field(given, "channel", values.text, ""),
        "version": version,
        "environment": values.field(given, "environment", values.text).lower(),
    }


def _selection(value: Any) -> list[str]:
    spelled = re.sub(r" *= *", "=", value) if isinstance(value, str) else [value] if isinstance(value, int) else value
    terms = [term.lower() for term in values.list_of(values.text)(spelled)]
    values.expect(terms, "`all`, or ids or label=value pairs; for a usual pass, leave it out")
    return terms


NAMES = Kind("list", _names)
WAIT = Kind("duration or `0`", _wait)


@dataclass(frozen=True)
class FleetSettings:
    """For the `fleet` playbook: see [Fleet](fleet.md)."""

    fleet_dir: str = variable("", PATH, "The folder with the fleet's clusters. It is never written to.")
    fleet_status_dir: str = variable(
        "", PATH, "A lasting folder for status, locks and reports. Unset: one under `~/.slipway/fleets`."
    )
    # The entries of these two are parsed when a cluster names them, so that a bad one stops no other cluster.
    fleet_channels: dict[str, Any] = variable({}, MAP, "By name, each `{git, revision, path}` or `{folder}`.")
    fleet_providers: dict[str, Any] = variable({}, MAP, "Your own, by name, each `{provision, decommission, health}`.")
    fleet_enabled_providers: list[str] = variable([], NAMES, "Clusters of other providers are skipped. Unset: all.")
    fleet_accounts: list[str] = variable([], NAMES, "Only clusters of these accounts; `*` and `?` match. Unset: all.")
    fleet_exclude_accounts: list[str] = variable([], NAMES, "Never those of these, even if included.")
    fleet_environments: list[str] = variable(
        [], Kind("list", _order), "The order in which environments get a channel's version. Unset: all at once."
    )
    fleet_soak: float = variable(600.0, WAIT, "Time that a cluster runs a new version before its health is judged.")
    fleet_max_failures: str = variable(
        "1", Kind("count or share", _count_or_share), "Failed clusters after which a version stops in an environment."
    )
    fleet_quorum: str = variable(
        "80%", Kind("share", _share), "How much of an environment must pass before dark or blocked sites are left out."
    )
    fleet_release: dict[str, str] = variable(
        {}, Kind("text or map", _release), "`VERSION:ENVIRONMENT` lets that version in there without its evidence."
    )
    fleet_only: list[str] = variable(
        [], Kind("list", _selection), "Run these now, and no others: ids, `label=value` pairs, or `all`."
    )
    fleet_operation: str = variable(
        "",
        values.choice("backup", "maintain", "rotate_ca", "rotate_keys"),
        "Run this playbook on the clusters of `slipway_fleet_only`, and update none.",
    )
    fleet_concurrency: int = variable(4, values.whole(1, 200), "Clusters that are worked on at once.")
    fleet_deadline: float = variable(7200.0, DURATION, "Time for each cluster's run.")
    fleet_resync: float = variable(86400.0, DURATION, "Time after which an up-to-date cluster is run again.")
    fleet_watch: float = variable(3600.0, WAIT, "Time after which a cluster's health is looked at again. `0`: never.")
    fleet_backoff: float = variable(300.0, DURATION, "Wait after a failure. It doubles with each, up to 6 hours.")
    fleet_interval: float | None = variable(None, DURATION, "Wait this long and pass again. Unset: one pass.")
    fleet_format: str = variable("table", values.choice("table", "json"), "How the fleet's status is printed.")
