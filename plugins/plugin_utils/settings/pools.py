"""Addresses that an addon hands out."""

from __future__ import annotations

import itertools
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_interface
from typing import Any, NamedTuple

from . import values

FORMS = "an address, a range such as 192.0.2.240-192.0.2.250, or a subnet such as 192.0.2.240/28"


class Span(NamedTuple):
    first: IPv4Address | IPv6Address
    last: IPv4Address | IPv6Address

    @classmethod
    def of(cls, text: str) -> Span:
        """Of a subnet, a range or one address."""
        if "/" in text:
            subnet = ip_interface(text).network
            return cls(subnet[0], subnet[-1])
        first, dash, last = text.partition("-")
        return cls(ip_address(first), ip_address(last if dash else first))

    def overlaps(self, other: Span) -> bool:
        is_alike = self.first.version == other.first.version
        return is_alike and int(self.first) <= int(other.last) and int(other.first) <= int(self.last)

    def holds(self, other: Span) -> bool:
        return self.overlaps(other) and int(self.first) <= int(other.first) and int(other.last) <= int(self.last)


def parse(value: Any) -> list[str]:
    """Each is a subnet or a range."""
    texts = values.list_of(_one, r"[,\n]|(?<![-\s])\s+(?![-\s])")(value)
    values.expect(texts, f"a list with at least one item: {FORMS}")
    for one, another in itertools.combinations(texts, 2):
        values.expect(not Span.of(one).overlaps(Span.of(another)), f"without overlaps, unlike {one} and {another}")
    return texts


def _one(value: Any) -> str:
    text = "".join(str(value).split())
    try:
        first, last = Span.of(text)
    except ValueError:
        raise ValueError(f"it must be {FORMS}") from None
    values.expect("%" not in text, FORMS)
    values.expect(first.version == last.version and int(first) <= int(last), "a range that rises within one family")
    for end in (first, last):
        values.address(end)
    if "-" in text:
        return f"{first}-{last}"
    given = ip_interface(text)
    values.expect(given.ip == first, f"written with the subnet's first address, as {given.network}, or as a range")
    return str(given.network)
