"""The entries of `slipway_sysctls` and `slipway_kernel_modules`."""

from __future__ import annotations

import re
from typing import Any

from . import values

NAME = r"[a-z][\w-]*(\.[\w@:+-]+(/[\w@:+-]+)*)+"


def parse_sysctls(value: Any) -> dict[str, str]:
    """In the operator's order, since one sysctl may reset another."""
    if values.is_off(value):
        return {}
    parsed: dict[str, str] = {}
    for spelled, given in _pairs(value):
        try:
            name, text = _name(spelled), _value(given)
            values.expect(parsed.setdefault(name, text) == text, "given only once")
        except ValueError as error:
            raise ValueError(f"for {spelled}, {error}") from None
    return parsed


def _pairs(value: Any) -> list[tuple[str, Any]]:
    """A map, or the lines of a sysctl.conf."""
    lines = [line for line in str(value).splitlines() if line.strip() and line.strip()[0] not in "#;"]
    if isinstance(value, str) and lines and all(re.match(r"\s*[^\s={]+(?<!:)\s*=", line) for line in lines):
        return [(name.strip(), text) for name, _sign, text in (line.partition("=") for line in lines)]
    return list(values.mapping(value).items())


def _name(spelled: str) -> str:
    name = spelled.strip().removeprefix("/proc/sys/")
    # As sysctl(8) reads it: if the first separator is a slash, slashes and dots change places.
    name = name.translate(str.maketrans("./", "/.")) if re.match(r"[^.]*/", name) else name
    values.expect(re.fullmatch(NAME, name, re.ASCII), "a sysctl's whole name, such as vm.swappiness, with no wildcard")
    return name


def _value(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(_value, value))
    if isinstance(value, bool):
        return str(int(value))
    values.expect(isinstance(value, (str, int)), 'a whole number, a list of those, or text; "" is the empty value')
    text = values.text(str(value).replace("\t", " "))
    # A survey and an INI file give YAML's booleans as text.
    return {"true": "1", "false": "0"}.get(text.lower(), text)


def parse_modules(value: Any) -> list[str]:
    return [] if values.is_off(value) else list(dict.fromkeys(values.list_of(_module)(value)))


def _module(value: Any) -> str:
    is_name = re.fullmatch(r"\w[\w-]*", values.text(value), re.ASCII)
    values.expect(is_name, "a module's name, such as ip_vs. Its options go in a file in /etc/modprobe.d")
    return values.text(value).replace("-", "_")
