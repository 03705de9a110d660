"""Checks on text that goes into a configuration file with no way of quoting it."""

from __future__ import annotations

import functools
import ipaddress
import re

from ...errors import SlipwayError

DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"


def is_dns_name(text: str) -> bool:
    return len(text) <= 253 and re.fullmatch(rf"{DNS_LABEL}(\.{DNS_LABEL})*", text) is not None


@functools.lru_cache(maxsize=64)
def is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return "%" not in text


def require(condition: bool, option: str, value: object, expected: str) -> None:
    if not condition:
        raise SlipwayError(f"{option} is {value!r}, but must be {expected}.")


def addresses(option: str, *values: str) -> None:
    for value in values:
        require(is_address(value), option, value, "an IP address")


@functools.lru_cache(maxsize=64)
def network(option: str, value: str) -> None:
    try:
        ipaddress.ip_network(value)
    except ValueError:
        require(False, option, value, "a range such as 10.244.0.0/16")


def port(option: str, value: int) -> None:
    require(0 < value < 65536, option, value, "a port from 1 to 65535")


def word(option: str, value: str) -> None:
    require(re.fullmatch(r"[\w.-]+", value, re.ASCII) is not None, option, value, "letters, digits, '.', '_' and '-'")


def networks(option: str, value: str) -> None:
    for each in value.split(","):
        network(option, each)
