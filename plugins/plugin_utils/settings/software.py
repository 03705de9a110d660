"""The entries of `slipway_software` and `slipway_open_ports`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import hooks, values
from .roles import HOST_ROLES, role_named

TYPES = ("repo", "pkg", "bin", "file", "dir", "image", "yaml", "shell")
COPIED = ("bin", "file", "dir")
KEYS = ("type", "name", "roles", "dst", "schedule", "timeout")
ARCHITECTURES = ("amd64", "arm64")


@dataclass(frozen=True)
class Item:
    type: str
    names: tuple[str, ...]
    roles: frozenset[str]
    dst: str = ""
    schedule: str = ""
    timeout: float = hooks.DEFAULT_SECONDS


def parse_item(value: Any) -> Item:
    given = values.entry(value, KEYS)
    values.expect({"type", "name"} <= set(given), "a map with a type and a name")
    kind = values.field(given, "type", values.choice(*TYPES).parse)
    names = values.field(given, "name", values.list_of(_package if kind == "repo" else values.text, r"[,\n]"))
    values.expect(names, "a map with a name")
    values.expect(("dst" in given) == (kind in COPIED), "given a dst if, and only if, its type is bin, file or dir")
    values.expect(("schedule" in given) == (kind == "shell"), "given a schedule if, and only if, its type is shell")
    return Item(
        kind,
        tuple(names),
        frozenset(values.field(given, "roles", values.list_of(role_named), HOST_ROLES)),
        values.field(given, "dst", _folder, ""),
        values.field(given, "schedule", values.choice(*hooks.SCHEDULES).parse, ""),
        values.field(given, "timeout", values.duration, hooks.DEFAULT_SECONDS),
    )


def parse_source(value: Any) -> dict[str, str]:
    """By architecture."""
    if not isinstance(value, Mapping) and not str(value).lstrip().startswith("{"):
        return dict.fromkeys(ARCHITECTURES, values.text(value))
    return {name: values.text(path) for name, path in values.entry(value, ARCHITECTURES).items()}


def parse_ports(value: Any) -> dict[str, list[str]]:
    ports: dict[str, list[str]] = {}
    for role, listed in values.mapping(value).items():
        own = [listed] if isinstance(listed, int) else listed or []
        ports.setdefault(role_named(role), []).extend(values.list_of(_port)(own))
    return ports


def _port(value: Any) -> str:
    if isinstance(value, Mapping):
        given = values.entry(value, ("port", "protocol"))
        value = f"{given.get('port')}/{given.get('protocol', 'tcp')}"
    found = re.fullmatch(r"([0-9]+)(?:-([0-9]+))?(?:/(tcp|udp))?", str(value).strip().lower())
    if not found:
        raise ValueError("it must be a port such as 8080, 53/udp or 30000-32767/tcp")
    bounds = [values.whole(1, 65535).parse(number) for number in found.groups()[:2] if number]
    values.expect(bounds == sorted(set(bounds)), "a range from a lower to a higher port")
    return f"{'-'.join(map(str, bounds))}/{found.group(3) or 'tcp'}"


def _package(value: Any) -> str:
    values.expect(re.fullmatch(r"[A-Za-z0-9][\w.+-]*", values.text(value), re.ASCII), "the plain name of a package")
    return values.text(value)


def _folder(value: Any) -> str:
    values.expect(values.text(value).startswith("/"), "an absolute path")
    return "/" + posixpath.normpath(values.text(value)).lstrip("/")
