"""Addresses, parsed once. Python is slow at that, and many checks go through those of all hosts."""

from __future__ import annotations

import functools
import ipaddress
from typing import Any


@functools.cache
def address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    return ipaddress.ip_address(text)


@functools.cache
def network(text: str) -> Any:
    """It may be written with any of its addresses."""
    return ipaddress.ip_network(text, strict=False)


def subnet(link: dict[str, Any]) -> Any:
    """Of one of the `addresses` in a host's facts."""
    return network(f"{link['address']}/{link['prefix']}")
