"""The operator's zones and names for cluster DNS, in the one form that is safe in a Corefile.

A ValueError says what was expected.
"""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ... import layout
from . import checks

# Underscores occur in Active Directory's zones.
LABEL = r"[a-z0-9_]([-a-z0-9_]{0,61}[a-z0-9_])?"
# The forward plugin's limit.
MOST_SERVERS = 15
# By family: the bits that one label of a reverse name stands for, and the suffix of those names.
REVERSE = {4: (8, "in-addr.arpa"), 6: (4, "ip6.arpa")}


def is_within(name: str, zone: str) -> bool:
    return zone == "." or f".{name}".endswith(f".{zone}")


def name(value: object) -> str:
    text = str(value).strip().lower().removesuffix(".")
    is_name = len(text) <= 253 and re.fullmatch(rf"{LABEL}(\.{LABEL})*", text) and not checks.is_address(text)
    if not is_name:
        raise ValueError(f"{value!r} must be a DNS name such as corp.example")
    return text


def reverse_zones(network: Any) -> list[str]:
    """Those that make up the range. One that ends within a label takes several."""
    bits, suffix = REVERSE[network.version]
    prefix = -(-network.prefixlen // bits) * bits
    skipped = (network.max_prefixlen - prefix) // bits
    pointers = (part.network_address.reverse_pointer for part in network.subnets(new_prefix=prefix))
    return [pointer.split(".", skipped)[-1] for pointer in pointers] if prefix else [suffix]


def zones_of(value: object) -> list[str]:
    """A zone by its name, or the reverse zones of a range."""
    text = str(value).strip()
    if text == ".":
        raise ValueError("the zone '.' is for the upstream servers, which have a setting of their own")
    if "/" not in text:
        return [name(text)]
    try:
        network = ipaddress.ip_network(text)
    except ValueError:
        raise ValueError(f"{value!r} must be a DNS name, or a range such as 192.0.2.0/24") from None
    if network.version == 4 and 24 < network.prefixlen < 32:
        raise ValueError(f"{value!r} is smaller than a reverse zone, so name {network.supernet(new_prefix=24)}")
    return reverse_zones(network)


def split_server(server: str) -> tuple[str, int]:
    found = re.fullmatch(r"\[(.+)\](?::([0-9]+))?|([^:]+):([0-9]+)", server)
    address, port = (found[1] or found[3], int(found[2] or found[4] or 53)) if found else (server, 53)
    if not (checks.is_address(address) and 0 < port < 65536):
        raise ValueError(f"the server {server!r} must be like 192.0.2.53, 192.0.2.53:5353 or [2001:db8::53]:5353")
    return str(ipaddress.ip_address(address)), port


def _words(value: Any) -> list[str]:
    items = value if isinstance(value, (list, tuple)) else [] if value is None else re.split(r"[,\s]+", str(value))
    return [str(item).strip() for item in items if str(item).strip()]


def zones(given: Mapping[str, Any]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for key, listed in given.items():
        servers = list(dict.fromkeys(layout.host_port(*split_server(word)) for word in _words(listed)))
        if not 0 < len(servers) <= MOST_SERVERS:
            raise ValueError(f"{key!r} must have from 1 to {MOST_SERVERS} servers")
        for zone in zones_of(key):
            if found.setdefault(zone, servers) != servers:
                raise ValueError(f"the zone {zone} is listed twice, with different servers")
    return found


def hosts(given: Mapping[str, Any]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for key, listed in given.items():
        own, words = name(key), _words(listed)
        if not (words and all(map(checks.is_address, words))):
            raise ValueError(f"{key!r} must have an IP address, or a list of them")
        found[own] = list(dict.fromkeys([*found.get(own, []), *(str(ipaddress.ip_address(each)) for each in words)]))
    return found


def entries_in(zone: str, table: Mapping[str, list[str]]) -> Iterator[tuple[str, str]]:
    """The addresses and names of `table` that are asked for in the zone, forwards or in reverse."""
    for own, addresses in sorted(table.items()):
        for address in addresses:
            if is_within(own, zone) or is_within(ipaddress.ip_address(address).reverse_pointer, zone):
                yield address, own
