"""The entries of `slipway_registries`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ...module_utils import layout
from . import values

KEYS = ("mirrors", "insecure", "ca_file", "username", "password")


@dataclass(frozen=True)
class Registry:
    mirrors: tuple[str, ...] = ()
    insecure: bool = False
    ca_file: str = ""
    username: str = ""
    password: str = field(default="", repr=False)


def parse(value: Any) -> dict[str, Registry]:
    """By `host[:port]`."""
    registries = {}
    for name, settings in values.mapping(value).items():
        try:
            registries[_name(name)] = _registry(settings or {})
        except ValueError as error:
            raise ValueError(f"for {values.without_login(name)}, {error}") from None
    return registries


def _name(value: str) -> str:
    host, port = values.endpoint(value)
    return layout.host_port(host, port) if port else host


def _registry(value: Any) -> Registry:
    given = values.entry(value, KEYS)
    values.expect(("username" in given) == ("password" in given), "given both a username and a password, or neither")
    return Registry(
        tuple(values.field(given, "mirrors", values.list_of(_mirror), [])),
        values.field(given, "insecure", values.boolean, False),
        values.field(given, "ca_file", values.text, ""),
        values.field(given, "username", values.text, ""),
        values.field(given, "password", values.secret, ""),
    )


def _mirror(value: Any) -> str:
    values.expect("@" not in str(value), "without a login; give the mirror an entry of its own, with a username")
    return values.web_url(value if "://" in str(value) else f"https://{value}")
