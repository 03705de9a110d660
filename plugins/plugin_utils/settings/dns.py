"""The operator's zones, names and Corefile text."""

from __future__ import annotations

from typing import Any

from ...module_utils.components.coredns import POD_PORTS
from ...module_utils.components.pieces import corefile_text, dns_names
from . import values
from .values import Kind


def _zones(value: Any) -> dict[str, list[str]]:
    zones = {} if values.is_off(value) else dns_names.zones(values.mapping(value))
    for server in (server for servers in zones.values() for server in servers):
        try:
            values.address(dns_names.split_server(server)[0])
        except ValueError as error:
            raise ValueError(f"for the server {server}, {error}") from None
    return dict(sorted(zones.items()))


def _hosts(value: Any) -> dict[str, list[str]]:
    return {} if values.is_off(value) else dict(sorted(dns_names.hosts(values.mapping(value)).items()))


def _extra(value: Any) -> str:
    if values.is_off(value):
        return ""
    values.expect(isinstance(value, str), "Corefile text, written in YAML after a `|`")
    text = corefile_text.tidied(values.plain(value))
    corefile_text.parse(text)
    return text


ZONES, HOSTS, EXTRA = Kind("map", _zones), Kind("map", _hosts), Kind("text", _extra)
# The components that remember them.
CARRIERS = ("coredns", "dns-settings")
_PORT = values.choice(*map(str, POD_PORTS))
PORT = Kind(_PORT.name, lambda value: int(_PORT.parse(value)))
