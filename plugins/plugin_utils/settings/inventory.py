"""From groups and raw variables to roles and typed settings, or to the list of what is wrong with them."""

from __future__ import annotations

import dataclasses
import difflib
import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from . import values
from .fleet import FleetSettings
from .roles import CONTROL_PLANE, ETCD
from .variables import PREFIX, ClusterSettings, HostSettings

CLUSTER_FIELDS = {PREFIX + field.name: field for field in dataclasses.fields(ClusterSettings)}
HOST_FIELDS = {PREFIX + field.name: field for field in dataclasses.fields(HostSettings)}
FLEET_FIELDS = {PREFIX + field.name: field for field in dataclasses.fields(FleetSettings)}
FIELDS = {**CLUSTER_FIELDS, **HOST_FIELDS, **FLEET_FIELDS}
# A variable and its value as written -> that value, parsed.
_Known = dict[tuple[str, str], Any]


@dataclass(frozen=True)
class Listed:
    roles: frozenset[str]
    settings: HostSettings
    ansible_host: str = ""
    # The variables that are set, without their prefix. An empty list is; an unset one must remove nothing.
    given: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Inventory:
    settings: ClusterSettings
    hosts: dict[str, Listed]
    # The cluster's variables that are set on any host.
    given: frozenset[str] = frozenset()


def listing(names: Iterable[str], most: int = 8) -> str:
    ordered = sorted(names)
    return ", ".join(ordered[:most]) + (f" and {len(ordered) - most} more" if len(ordered) > most else "")


def grouped(findings: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Pairs of a host and a message -> each message once, after all the hosts that share it."""
    hosts = defaultdict(list)
    for host, message in findings:
        hosts[message].append(host)
    return (f"{listing(names)}: {message}" for message, names in hosts.items())


def parse_variable(name: str, value: Any) -> Any:
    """The typed value, or the default if it is unset."""
    field = FIELDS[name]
    # A lookup leaves a file's byte order mark in its text. A secret is taken to the letter.
    if isinstance(value, str) and field.metadata["kind"].name != "secret":
        value = value.removeprefix("\ufeff")
    if values.is_unset(value):
        return field.default_factory()  # type: ignore[operator]
    return field.metadata["kind"].parse(value)


def default_output_dir(cluster_name: str) -> str:
    return f"~/.slipway/{cluster_name}"


def read(roles: Mapping[str, set[str]], variables: Mapping[str, Mapping[str, Any]], problems: list[str]) -> Inventory:
    """`variables` has each host's `slipway_` variables and its `ansible_host`."""
    complaints: dict[str, list[str]] = defaultdict(list)
    known: _Known = {}
    parsed = {host: _parse(host, variables[host], complaints, known) for host in roles}
    problems += [f"{listing(hosts)}: {complaint}" for complaint, hosts in complaints.items()]
    agreed = _agreed(parsed, problems)
    cluster = ClusterSettings(**agreed)
    stacked = not cluster.etcd_endpoints and not any(ETCD in each for each in roles.values())
    hosts = {
        host: Listed(
            frozenset(own | ({ETCD} if stacked and CONTROL_PLANE in own else set())),
            HostSettings(**{FIELDS[name].name: value for name, value in parsed[host].items() if name in HOST_FIELDS}),
            str(variables[host].get("ansible_host") or host),
            frozenset(FIELDS[name].name for name in parsed[host]),
        )
        for host, own in roles.items()
    }
    return Inventory(cluster, hosts, frozenset(agreed))


def _parse(host: str, variables: Mapping[str, Any], complaints: dict[str, list[str]], known: _Known) -> dict[str, Any]:
    parsed = {}
    for name, value in variables.items():
        if name in FIELDS:
            try:
                if not values.is_unset(value):
                    parsed[name] = _parse_once(name, value, known)
            except ValueError as error:
                shown = shown_value(name, value)
                complaints[f"{name} is {shown}, but {error}." if shown else f"{name} is not valid: {error}."].append(
                    host
                )
        elif complaint := wrong_prefix(name):
            complaints[complaint].append(host)
        elif name.startswith(PREFIX):
            complaints[f"{name} is not a Slipway variable. The nearest is {_nearest(name)}."].append(host)
    return parsed


def _parse_once(name: str, value: Any, known: _Known) -> Any:
    """Every host repeats the cluster's variables, and one of them may list all hosts."""
    if name not in CLUSTER_FIELDS:
        return parse_variable(name, value)
    # Not by equality, which takes 1 for true.
    if (key := (name, repr(value))) not in known:
        known[key] = parse_variable(name, value)
    return known[key]


def shown_value(name: str, value: Any) -> str | None:
    """Nothing for what may hold credentials."""
    entries = ("slipway_addons", "slipway_files", "slipway_hooks", "slipway_network_manifests", "slipway_software")
    if FIELDS[name].metadata["kind"].name in ("map", "flags", "secret", "command") or name in entries:
        return None
    if FIELDS[name].metadata["kind"].name in ("document", "level or map") and not str(value).strip().isalnum():
        return None
    return "a map" if isinstance(value, Mapping) else values.without_login(repr(value))[:200]


@functools.cache
def wrong_prefix(name: Any) -> str:
    """A slip in the prefix would make a variable the operator's own, which nothing reads. Empty if it has none."""
    first, _sign, rest = re.sub(r"[-.\s]", "_", str(name).strip().lower()).partition("_")
    if str(name).startswith(PREFIX) or PREFIX + rest not in FIELDS:
        return ""
    # Not `myslipway` or `slipway2`, which are names that people choose.
    is_slip = first.isalpha() and len(first) <= len(PREFIX)
    is_slip = is_slip and difflib.SequenceMatcher(None, first, PREFIX[:-1]).ratio() >= 0.8
    return f"{name} is not a Slipway variable. The nearest is {PREFIX}{rest}." if is_slip else ""


def _nearest(name: str) -> str:
    own = name.removeprefix(PREFIX)
    spelled = "kubernetes_version" if own == "version" else re.sub(r"^(k8s|kube)_version", "kubernetes_version", own)
    return PREFIX + difflib.get_close_matches(spelled, [field.name for field in FIELDS.values()], 1, 0)[0]


def _agreed(parsed: Mapping[str, Mapping[str, Any]], problems: list[str]) -> dict[str, Any]:
    first: dict[str, tuple[str, Any]] = {}
    conflicts = {}
    for host, own in parsed.items():
        for name in own.keys() & CLUSTER_FIELDS.keys():
            other, value = first.setdefault(name, (host, own[name]))
            if value != own[name]:
                one, another = shown_value(name, value), shown_value(name, own[name])
                clash = f"is {one} on {other} but {another} on {host}" if one else f"differs between {other} and {host}"
                conflicts[name] = f"{name} {clash}. It is one for the whole cluster: set it once, for `all`."
    problems += sorted(conflicts.values())
    return {FIELDS[name].name: value for name, (_host, value) in first.items()}
